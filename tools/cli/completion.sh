# shellcheck shell=bash
# Completes the commands of dsengine in bash, and in zsh after bashcompinit. It reads --help-all, so it needs no list.
_dsengine() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} ask=("${COMP_WORDS[0]}") rows='' i
  # Bash makes three words of --format=srt.
  if [[ $word == = ]]; then word=''; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  if [[ ${ask[0]} == *dsengine-data ]]; then
    if ((COMP_CWORD == 1)); then rows='s/^  \([a-z][a-z]*\) .*/\1/p'; else ask+=("${COMP_WORDS[1]}"); fi
  fi
  # Only this option is passed on: another might start a download.
  for ((i = 1; i + 1 < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} != --arch ]] || ask+=(--arch "${COMP_WORDS[i + 1]}")
  done
  if [[ $word == -* ]]; then
    rows='s/^  --\[no-\]\([A-Za-z0-9-]*\).*/--\1 --no-\1/p; s/^  \(--[A-Za-z0-9-]*\).*/\1/p; 1s/.*/--help --help-all/p'
  elif [[ $before =~ ^--[a-z-]+$ ]]; then
    rows="s/^  $before \\([^ ]*|[^ ]*\\).*/\\1/p"
  fi
  COMPREPLY=()
  [[ -n $rows ]] || return 0
  # shellcheck disable=SC2207 # the words have no spaces, and zsh has no mapfile
  COMPREPLY=($(compgen -W "$("${ask[@]}" --help-all 2>/dev/null | sed -n "$rows" | tr '|' ' ')" -- "$word"))
}
complete -o default -F _dsengine dsengine-{bench,convert,data,diarize,eval,serve,train,transcribe}
