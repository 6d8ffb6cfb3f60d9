#!/usr/bin/env bash
# Starts the Chromium in $CHROMIUM without the address bar's pop-ups and the spare renderer, which
# cost a second of CPU for each window. Chromium reads only one --disable-features, so these are
# added to Playwright's, which keeps the browser off the network.
more=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess
exec "$CHROMIUM" "${@/#--disable-features=/--disable-features=$more,}"
