#!/bin/sh
# Builds the programs in this folder, without frame pointers. CC, CXX and GOARCH say for which CPU.
set -e
flags="-g -O2 -fomit-frame-pointer -w"
cc="${CC:-gcc} $flags" cxx="${CXX:-g++} $flags"
$cxx -pthread -o cxx seeded.cc &
compiling=$!
$cc -shared -fPIC -o leaf.so leaf.c
$cc -shared -fPIC -DPAD=16 -o narrow.so plugin.c
$cc -shared -fPIC -DPAD=80 -o wide.so plugin.c
$cc -shared -fPIC -DPAD=16 -fno-asynchronous-unwind-tables -fno-unwind-tables -o debug_frame.so plugin.c
$cc -shared -fPIC -DPAD=16 -fno-asynchronous-unwind-tables -fno-unwind-tables -g0 -o no_tables.so plugin.c
$cc -no-pie -pthread -DPAD=16 -o narrow odd.c ./leaf.so
$cc -no-pie -pthread -DPAD=80 -o wide odd.c ./leaf.so
CGO_ENABLED=0 go build -o go seeded.go

# A spec for each instruction of some functions.
instructions() {
	"$($cc -print-prog-name=objdump)" --disassemble="$2" "$1" | sed -n "s|^ *\([0-9a-f]*\):.*\t.*\t.*|./$1:0x\1|p"
}
{ instructions wide allocating; instructions wide padded; instructions go main.main; instructions go main.leaf; } >instructions
wait $compiling
