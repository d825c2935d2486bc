# shellcheck shell=sh disable=SC2154 # $tools is from common.sh
# Other suites of the host's own Debian mirror. apt checks their signatures as usual, but keeps its
# lists in the folder $private, so the host's sources and lists stay as they are.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg
private=''

# usage: unpack_source PACKAGE SUITE
unpack_source() {
	tarball=$tools/sources/$1.tar.xz
	say "Unpacking $1 from Debian's $2 into $tools/sources"
	read_suite "$2" || return
	(cd "$private/download" && private_apt download "$1") || return
	mkdir -p "$tools/sources" || return
	if ! dpkg-deb --fsys-tarfile "$private/download/$1"_*.deb |
		tar --extract --to-stdout "./usr/src/$1.tar.xz" >"$tarball.$$"; then
		rm -f "$tarball.$$"
		return 1
	fi
	mv "$tarball.$$" "$tarball"
}

# Makes `apt-get -c $private/apt.conf` see the host's suites, this one and its security updates.
read_suite() {
	[ -n "$private" ] || start_private_apt
	if [ -z "$mirror" ]; then
		say "apt's sources name no mirror of Debian that answers."
		return 1
	fi
	cp "$private/host.list" "$private/sources.list"
	add_source "$mirror" "$1"
	case $1 in
	*-*) ;;
	*) add_source "${security_mirror:-${mirror%/}-security}" "$1-security" ;;
	esac
	# Not every mirror has the security suite. What matters is whether the package is then found.
	private_apt update || true
}

start_private_apt() {
	private=$(mktemp -d) || fail "cannot make a temporary folder"
	trap 'rm -rf "$private"' EXIT
	trap 'exit 125' HUP INT TERM
	# As root, apt downloads as the user _apt.
	chmod 755 "$private"
	mkdir -p "$private/lists/partial" "$private/download"
	cat >"$private/apt.conf" <<-END
		Dir::Etc::SourceList "$private/sources.list";
		Dir::State::Lists "$private/lists";
		Dir::Cache::pkgcache "";
		Dir::Cache::srcpkgcache "";
		Acquire::Languages "none";
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
	END
	host_list=''
	eval "$(apt-config shell host_list Dir::Etc::SourceList/f)"
	{ [ ! -f "$host_list" ] || cat "$host_list"; echo; } >"$private/host.list"
	cp "$private/host.list" "$private/sources.list"
	private_apt update || true

	host_suites=$(index_field RELEASE)
	mirror=$(index_field REPO_URI 'Label: Debian' | head -n 1)
	security_mirror=$(index_field REPO_URI 'Label: Debian-Security' | head -n 1)
}

# apt refuses a suite that is listed twice with different options.
add_source() {
	is_among "$2" "$host_suites" ||
		printf 'deb [signed-by=%s] %s %s main\n' "$DEBIAN_KEYRING" "$1" "$2" >>"$private/sources.list"
}

# usage: index_field FIELD [FILTER]
index_field() {
	apt-get -c "$private/apt.conf" indextargets --format "\$($1)" 'Component: main' ${2:+"$2"}
}

# Silent unless it fails.
private_apt() {
	apt-get -c "$private/apt.conf" -qq "$@" >"$private/log" 2>&1 || {
		cat "$private/log" >&2
		return 1
	}
}
