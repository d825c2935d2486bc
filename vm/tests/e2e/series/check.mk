# Just enough of Kbuild to compile single objects. Each is a line in $TOY_JOURNAL.
VERSION = 6
PATCHLEVEL = 1
SUBLEVEL = 7

flags = -Iinclude -include $(O)/autoconf.h

allnoconfig:
	@mkdir -p $(O)/include/config $(O)/kernel $(O)/arch/arm64/kernel
	@cp $(KCONFIG_ALLCONFIG) $(O)/.config

syncconfig:
	@grep =y $(O)/.config >$(O)/include/config/auto.conf
	@sed -n 's/\(.*\)=y/#define \1 1/p' $(O)/.config >$(O)/autoconf.h

%.o: %.c
	@echo '  CC      $@'; echo '$(notdir $(O)) $<' >>"$$TOY_JOURNAL"
	@$(CROSS_COMPILE)gcc $(flags) $(if $(W),-Wmissing-prototypes) -c $< -o $(O)/$@
	@$(if $(C),sparse $(flags) $(CF) -Wno-decl $<)
