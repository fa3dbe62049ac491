#!/bin/sh
# Python is not built with the sanitizers, so their library must be loaded before it. That needs C++'s for exceptions.
LD_PRELOAD="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)" exec "$@"
