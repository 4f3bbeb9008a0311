#!/bin/sh
# Builds the programs in this folder, without frame pointers. CXX and GOARCH say for which CPU.
set -e
cxx="${CXX:-g++} -g -O2 -fomit-frame-pointer"
$cxx -pthread -o cxx seeded.cc
$cxx -shared -fPIC -DPAD=8 -o narrow.so plugin.cc
$cxx -shared -fPIC -DPAD=72 -o wide.so plugin.cc
CGO_ENABLED=0 go build -o go seeded.go
