#!/bin/sh
# Runs a tool for link-vmlinux.sh, and spares it work that only a trial link would keep.

case " $* " in
*" --build-id=sha1 "*" -o .tmp_vmlinux"*)
	# An id of the same length gives the same layout, without hashing the debug information.
	exec "$@" "--build-id=0x$(printf %040d 0)"
	;;
*" --add-section .BTF="*" .tmp_vmlinux.btf ")
	# pahole has read the debug information, and Kbuild takes only this section from the file.
	exec "$@" --strip-debug
	;;
*)
	exec "$@"
	;;
esac
