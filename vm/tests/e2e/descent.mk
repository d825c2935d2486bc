# Added to toy.mk: Kbuild's descent into folders, and its records. `kernel` builds `virt`'s first object too.
folders := kernel mm virt
own.kernel := kernel/a.o kernel/b.o virt/lent.o
own.mm := mm/c.o
own.virt := virt/d.o

.PHONY: FORCE $(folders)
$(folders):
	@$(MAKE) --no-print-directory $(O)/$@/built-in.a

$(O)/%.o: %.c
	@$(call journal,compile $<)
	@mkdir -p $(@D); $(CC) -c $< -o $@ && echo 'source_$*.o := ../$<' >$(@D)/.$(@F).cmd

.SECONDARY:
.SECONDEXPANSION:
$(O)/%/built-in.a: $$(addprefix $(O)/,$$(own.$$*)) FORCE
	@$(call journal,visit $*); touch $@

bzImage: objects = $(addprefix $(O)/,$(foreach folder,$(folders),$(own.$(folder))))
bzImage: $(folders)
	@ld --build-id=sha1 -e 0 -o $(O)/vmlinux $(objects)
	@{ printf '%514sHdrS%8s\020\0' '' ''; printf '6.1.7 (toy@toy) #1\0'; cat $(objects); } \
		>$(O)/arch/x86/boot/bzImage
