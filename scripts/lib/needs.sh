# shellcheck shell=sh disable=SC2034,SC2154 # the variables are shared with scripts/set-up
# What this host is, and what it lacks. vm/src/host/setup/ gives `doctor` the same answers.

# Sets $system and $codename. For a known system, also $column and the commands $refresh and $install.
identify_system() {
	system=$(os_release PRETTY_NAME)
	codename=$(os_release VERSION_CODENAME)
	for wanted in $(os_release ID) $(os_release ID_LIKE); do
		column=0
		while IFS='|' read -r id refresh install; do
			case $id in '#'*) continue ;; esac
			column=$((column + 1))
			[ "$id" != "$wanted" ] || return 0
		done <vm/distributions.txt
	done
	column='' refresh='' install=''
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

# Sets $packages, which the system can install, and $foreign_sources, which another suite has, as
# NAME@SUITE. $unprovided gets a line for each missing thing that is in neither.
find_missing() {
	packages='' foreign_sources='' unprovided=''
	while read -r need probe debian ubuntu fedora arch purpose; do
		case $need in kernel*) need=main ;; full-perf) need=test-all ;; esac
		is_among "$need" "$1" || continue
		cell=$(choose_cell "$debian" "$ubuntu" "$fedora" "$arch")
		# Set-up gets these by other means.
		case $probe in program:cargo | program:vng | root:* | rust:*) continue ;; esac
		first_choice=${probe%%|*}
		case $cell in *"${first_choice#*:}"*) probe=$first_choice ;; esac
		is_met "$probe" || note_missing "$cell" "$probe" "$purpose"
	done <vm/packages.txt
}

choose_cell() {
	[ -n "$column" ] || return 0
	first=$1
	shift $((column - 1))
	case $1 in
	-) ;;
	=) echo "$first" ;;
	*) echo "$1" ;;
	esac
}

note_missing() {
	case $1 in
	'') unprovided=$(printf '%s\n  %-32s %s' "$unprovided" "$2" "$3") ;;
	*@*)
		if is_among "$codename" "$(split + "${1#*@}")"; then
			add_packages "${1%@*}"
		else
			foreign_sources="$foreign_sources ${1%%+*}"
		fi
		;;
	*) add_packages "$1" ;;
	esac
}

add_packages() {
	for package in $(split , "$1"); do
		is_among "$package" "$packages" || packages=${packages:+$packages }$package
	done
}

is_met() {
	name=${1#*:}
	case $1 in
	program:*) has_any_program "$name" ;;
	header:*) gcc -E -include "$name" -xc /dev/null ;;
	library:*) has_library "$name" ;;
	python:*) /usr/bin/python3 -c "import $name" || python3 -c "import $name" ;;
	source:*\|*) source_tarball "${name%%|*}" || has_any_program "${name#*|}" ;;
	source:*) source_tarball "$name" ;;
	esac </dev/null >/dev/null 2>&1
}

has_any_program() {
	for program in $(split '|' "$1"); do
		if has "$program" || any_exists "$tools"/*/bin/"$program"; then return; fi
	done
	return 1
}

has_library() {
	for folder in /usr/lib* /usr/lib*/*/ /usr/lib*/llvm*/lib /usr/local/lib* "${LIBCLANG_PATH:-/usr/lib}"; do
		if any_exists "$folder/$1".so* "$folder/$1"-[0-9]*.so*; then return; fi
	done
	[ -f "${LIBCLANG_PATH-}" ]
}

any_exists() {
	for path; do
		[ ! -e "$path" ] || return 0
	done
	return 1
}
