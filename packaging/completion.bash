# Bash completion for weightmill. It asks the program for its commands, flags, recipes and plugins.

_weightmill() {
  local program=${1/#\~/$HOME} current=$2 previous=$3 command=${COMP_WORDS[1]} words=
  if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
  if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
    words="--help --version $("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p')"
  elif [[ $current == -* ]]; then
    words=$("$program" "$command" --help 2>/dev/null |
      sed -En '/^Flags:/,/^$/s/^  (-. \[ )?(--[^ ]*).*/\2/p')
  elif [[ $previous == --check ]]; then
    words='full fast'
  elif [[ $previous == --recipe || $previous == recipes ]]; then
    words=$("$program" recipes 2>/dev/null | sed '1d; s/ .*//')
  elif [[ $previous == plugins ]]; then
    words="check $("$program" plugins 2>/dev/null | sed '1d; s/ .*//')"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

# Where nothing is offered, bash completes file names.
complete -o default -F _weightmill weightmill
