function __berth_has_candidates
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -g __berth_candidates (BERTH_COMPLETE_FOR=fish berth "$line" 2>/dev/null)
    set -q __berth_candidates[1]
end
complete --command berth --condition __berth_has_candidates --no-files --keep-order \
    --arguments '(string join \n -- $__berth_candidates)'
