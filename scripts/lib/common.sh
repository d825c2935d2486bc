# shellcheck shell=sh
# What the scripts share.

tools=${PERFSIEVE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfsieve}/tools

# Prints the path of a branch's source, looking where vm/src/host/setup/source_packages.rs does.
source_tarball() {
	for folder in "${PERFSIEVE_SOURCE_PACKAGES-/usr/src}" "$tools/sources"; do
		if [ -e "$folder/linux-source-$1.tar.xz" ]; then
			printf '%s\n' "$folder/linux-source-$1.tar.xz"
			return
		fi
	done
	return 1
}

# usage: is_among WORD WORDS
is_among() {
	for word in $2; do
		[ "$word" != "$1" ] || return 0
	done
	return 1
}

has() {
	command -v "$1" >/dev/null
}

say() {
	printf '%s\n' "$*" >&2
}

fail() {
	say "error: $*"
	exit 125
}
