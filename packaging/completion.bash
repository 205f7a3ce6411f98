# Bash completion for annb-host. It asks the program, and so has no lists of its own.
# shellcheck shell=bash

# Prints the subcommands that the help on stdin lists.
_annb_host_subcommands() {
    sed -n '/^Subcommands\|^Usage: .* ACTION/,/Options:$/s/^  \([a-z][a-z]*\) .*/\1/p'
}

# Prints the values of option $1, where the help on stdin reads "a, b or c", or "=a|b".
_annb_host_choices() {
    local word='[a-z0-9+]+'
    sed -En "s/ \(.*\)$//; s/^  (-., )?$1=($word(\|$word)+) .*/\2/p
        s/^  (-., )?$1=[^ ]+ +($word((,| or) $word)+)$/\2/p" | sed -E 's/(,| or) |\|/\n/g'
}

# Prints the first column of a table.
_annb_host_names() {
    "$@" 2>/dev/null | sed -n '2,$s/ .*//p'
}

# Prints what may follow $2 in the subcommand of program $1 whose help is $3.
_annb_host_values() {
    case $2 in
    --plugin) _annb_host_names "$1" plugin list ;;
    --dataset) _annb_host_names "$1" dataset list ;;
    --algorithm) _annb_host_names "$1" --list-algorithms ;;
    *) _annb_host_choices "$2" <<<"$3" ;;
    esac
}

# Prints what may come next. Bash makes three words of --option=value.
_annb_host_candidates() {
    local program=${COMP_WORDS[0]/#\~\//$HOME/} current=$1 command=() help word
    local before=${COMP_WORDS[COMP_CWORD - 1]}
    [ "$before" != = ] || before=${COMP_WORDS[COMP_CWORD - 2]}
    help=$("$program" --help 2>/dev/null)
    # Only a word that the help lists is passed on, so that no real command is ever run.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        _annb_host_subcommands <<<"$help" | grep -qxF -e "$word" || break
        command+=("$word")
        help=$("$program" "${command[@]}" --help 2>/dev/null | sed '/^Subcommands/,/^$/d')
    done
    if [[ $before =~ ^--[a-z0-9-]+$ && $help == *" $before="* ]]; then
        _annb_host_values "$program" "$before" "$help"
    elif [[ $current == -* ]]; then
        sed -En 's/^  (-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help"
    elif ((COMP_CWORD == ${#command[@]} + 1)); then
        _annb_host_subcommands <<<"$help"
        case ${help%%$'\n\n'*} in
        *'PATH|NAME'*) _annb_host_values "$program" --plugin ;;
        *' dataset '*' NAME'*) _annb_host_values "$program" --dataset ;;
        esac
    fi
}

# With no match, bash offers file names.
_annb_host() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate != "$2"* ]] || COMPREPLY+=("$(printf %q "$candidate")")
    done < <(_annb_host_candidates "$2")
}

complete -o default -F _annb_host annb-host
