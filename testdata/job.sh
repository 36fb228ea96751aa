#!/bin/sh
# A stand-in for real work, to try guard on.
echo "backing up"
