#!/bin/bash
# Stands in for a coding agent. Each line is a turn, and a few words have a meaning of their own.

hook() {
  echo "{\"session_id\":\"s1\"${2:+,\"message\":\"$2\"}}" | "$BERTH_PROGRAM" agent hook "$1"
}

# Shows a numbered menu under the text $1, as agents do: in raw mode, with the cursor hidden.
menu() {
  local choices=("Yes" "Yes, and <b>always</b> in this folder" "No") at=0 key n mark
  stty -icanon -echo
  while :; do
    printf '\e[?25l\e[H\e[J%b\n' "$1"
    for n in 0 1 2; do
      [ $n = $at ] && mark='❯' || mark=' '
      echo "$mark $((n + 1)). ${choices[n]}"
    done
    read -rn1 key
    case $key in
      A) at=$((at - 1)) ;;
      B) at=$((at + 1)) ;;
      [1-3]) at=$((key - 1)) && break ;;
      '') break ;;
    esac
  done
  stty icanon echo
  echo $((at + 1)) >>"$HOME/answers"
  printf '\e[H\e[J\e[?25h'
}

echo "started with [$*]"
hook working
hook idle
while read -erp '> ' line; do
  hook working
  echo "heard: $line"
  case $line in
    ask)
      menu 'Run <i>this</i> command?\n  rm -r build\nDo you want to proceed?'
      menu 'Delete the branch too?'
      ;;
    work) until rm "$HOME/done" 2>/dev/null; do sleep 0.05; done ;;
    crash) until [ -e "$HOME/done" ]; do sleep 0.05; done && exit 3 ;;
    fail) hook failed "Usage limit reached" && continue ;;
  esac
  hook idle
done
