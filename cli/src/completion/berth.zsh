#compdef berth
_berth() {
    local line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    local -a candidates
    candidates=(${(f)"$(BERTH_COMPLETE_FOR=zsh berth "$line" 2>/dev/null)"})
    if (( $#candidates )); then
        _describe -V values candidates
    else
        compset -P 1 '--*='
        _files
    fi
}
# An installed script is loaded by the first Tab, which it then has to answer too.
if [[ $funcstack[1] == _berth && -n $compstate ]]; then _berth; else compdef _berth berth; fi
