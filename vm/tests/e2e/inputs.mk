# Added to toy.mk: what Kbuild makes from other files than the kernel's sources. No rule depends on
# those files, so make overlooks each change, as it does when a file is replaced by an older one.
option = $(subst ",,$(shell sed -n 's/^CONFIG_$(1)=//p' $(O)/.config 2>/dev/null))
when = $(if $(call option,$(1)),$(O)/$(2))
firmware := drivers/base/firmware_loader/builtin/blob.gen.o
extras := $(call when,EXTRA_FIRMWARE,$(firmware)) $(call when,RUST,rust/core.o) \
	$(call when,INITRAMFS_SOURCE,usr/initramfs_data.cpio) \
	$(call when,MODULE_SIG_KEY,certs/signing_key.x509) \
	$(call when,BOOT_CONFIG,tools/bootconfig/bootconfig)

olddefconfig:
	@sed -i '/CONFIG_UNMET/d; s/^CONFIG_GCC_VERSION=.*/CONFIG_GCC_VERSION=2/' $(O)/.config
	@sed -i 's/^CONFIG_NODES=999/CONFIG_NODES=64/' $(O)/.config
	@bindgen --version >/dev/null 2>&1 || sed -i /CONFIG_RUST=y/d $(O)/.config

$(O)/%.o: %.c
	@$(call journal,compile $<)
	@cd $(O) && $(CC) $(KCFLAGS) -MMD -MF $(*D)/.$(@F).cmd -c ../$< -o $*.o

$(O)/$(firmware):
	@mkdir -p $(@D); cp $(call option,EXTRA_FIRMWARE_DIR)/blob $@

$(O)/usr/initramfs_data.cpio:
	@mkdir -p $(@D); cd $(call option,INITRAMFS_SOURCE) 2>/dev/null && cat * >$(abspath $@) || \
		cut -d' ' -f3 $(call option,INITRAMFS_SOURCE) | xargs cat >$@

$(O)/certs/signing_key.x509:
	@mkdir -p $(@D); cp $(call option,MODULE_SIG_KEY) $@
	@echo 'cmd_$(@F) := extract-cert "$(call option,MODULE_SIG_KEY)"' >$(@D)/.$(@F).cmd

$(O)/tools/bootconfig/bootconfig:
	@mkdir -p $(@D); cp tools/bootconfig/main.c $@

$(O)/rust/core.o:
	@mkdir -p $(@D); echo "<<$$(rustc --version) $$(bindgen --version)$(KRUSTFLAGS)>>" >$@

bzImage: $(objects) $(extras)
	@$(call journal,link)
	@ld --build-id=sha1 -e 0 -o $(O)/vmlinux $(objects)
	@{ printf '%514sHdrS%8s\020\0' '' ''; printf '6.1.7 (toy@toy) #1\0'; cat $^; } \
		>$(O)/arch/x86/boot/bzImage
	@$(TOY_MEANWHILE)
