# Stands for tools/perf/Makefile.perf. The program that it makes says which features it has.

ifeq ($(FEATURES_DUMP),)
$(shell echo detect >>"$$TOY_JOURNAL"; mkdir -p $(O)feature; cd $(O)feature; \
	touch test-quiet.bin test-rare.bin test-rare.make.output test-absent.make.output; \
	echo feature-usual=1 >../FEATURE-DUMP)
feature-usual = 1
feature-rare = 1
feature-quiet = 1
feature-absent = 0
else
include $(FEATURES_DUMP)
endif

.PHONY: $(O)perf
$(O)perf:
	echo $(feature-usual) $(feature-rare) $(feature-quiet) $(feature-absent) | cat - a.c >$@
