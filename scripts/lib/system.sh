# shellcheck shell=sh disable=SC2034 # the variables are shared with scripts/set-up
# Which distribution this is, and installing packages on it.

NEWLINE='
'

# Sets $system and $codename. For a known distribution, also the fields of its row in distributions.txt.
identify_system() {
	system=$(os_release PRETTY_NAME)
	system=${system:-this system}
	codename=$(os_release VERSION_CODENAME)
	for wanted in $(os_release ID) $(os_release ID_LIKE); do
		while IFS='|' read -r id libc_package refresh install; do
			[ "$id" != "$wanted" ] || return 0
		done <vm/distributions.txt
	done
	libc_package='' refresh='' install=''
}

os_release() (
	for file in "${PERFSIEVE_OS_RELEASE:-/etc/os-release}" "${PERFSIEVE_OS_RELEASE:-/usr/lib/os-release}"; do
		[ -r "$file" ] || continue
		unset "$1"
		# shellcheck source=/dev/null
		. "$file"
		eval "printf '%s' \"\${$1-}\""
		return
	done
)

# usage: fail_on_unknown_system LIST_OF_WHAT_IS_MISSING
fail_on_unknown_system() {
	fail "set-up knows the packages of Debian, Ubuntu, Fedora, Arch and their derivatives," \
		"but not of $system. Install these yourself, then run make again:$1"
}

# usage: install_with_package_manager PACKAGE...
install_with_package_manager() {
	say "Installing missing packages with ${install%% *}: $*"
	can_be_root || fail "sudo is not installed." \
		"Run this as root, then run make again:$NEWLINE  $(install_command "$@")"
	# Each package manager has a file that defines install_packages.
	# shellcheck source=/dev/null
	. "scripts/lib/${install%% *}.sh"
	install_packages "$@"
}

install_command() {
	printf '%s\n' "${refresh:+$refresh && }$install $*"
}

name_upgrades() {
	[ -z "$1" ] || say "That upgrades these installed packages:$NEWLINE$(printf '%s\n' "$1" | sed 's/^/  /')"
}

run_install() {
	say "Running: $install $*"
	# shellcheck disable=SC2086 # a command with its options
	as_root env DEBIAN_FRONTEND=noninteractive $install "$@" || fail "${install%% *} failed; its message is above"
}

can_be_root() {
	[ "$(id -u)" = 0 ] || has sudo
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}
