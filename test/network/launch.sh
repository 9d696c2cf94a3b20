#!/bin/sh
# Runs $LAUNCH. Playwright takes the path of a browser, but no command to put before it.
exec $LAUNCH "$@"
