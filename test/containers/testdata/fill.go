package main

import (
	"fmt"
	"math/rand"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
)

//go:noinline
func show_map_ints(c map[int]int, key int) { runtime.KeepAlive(c); runtime.KeepAlive(key) }

//go:noinline
func show_map_strings(c map[string]int32, key string) { runtime.KeepAlive(c); runtime.KeepAlive(key) }

func main() {
	seed, _ := strconv.ParseInt(os.Args[2], 10, 64)
	random := rand.New(rand.NewSource(seed))
	if os.Args[1] == "race" {
		hits, _ := strconv.Atoi(os.Args[3])
		race(random, hits)
		return
	}
	// The sizes just past 6.5 times a power of two are those at which a map of buckets is still growing.
	sizes := []int{0, 1, 8, 9, 14, 27, 54, 106, 150, 0, 3, random.Intn(150), 835, 1000 + random.Intn(3000), 5000, 40}
	ints, strings, keys := map[int]int{}, map[string]int32{}, []int{}
	text := func(key int) string { return "key" + strconv.Itoa(key) }
	for _, size := range sizes {
		for len(keys) != size {
			if len(keys) > 0 && (len(keys) > size) == (random.Intn(4) > 0) {
				i := random.Intn(len(keys))
				delete(ints, keys[i])
				delete(strings, text(keys[i]))
				keys[i], keys = keys[len(keys)-1], keys[:len(keys)-1]
			} else if key := random.Intn(2000000) - 1000000; ints[key] == 0 {
				ints[key], strings[text(key)], keys = 1+random.Int(), 1+random.Int31n(1000), append(keys, key)
			}
		}
		key := 1 << 21
		if size > 0 && random.Intn(3) > 0 {
			key = keys[random.Intn(size)]
		}
		show_map_ints(ints, key)
		fmt.Printf("map_ints\t%d\t%s\t", len(ints), orAbsent(ints[key]))
		for k, v := range ints {
			fmt.Printf("%d=%d ", k, v)
		}
		show_map_strings(strings, text(key))
		fmt.Printf("\nmap_strings\t%d\t%s\t", len(strings), orAbsent(int(strings[text(key)])))
		for k, v := range strings {
			fmt.Printf("%s=%d ", k, v)
		}
		fmt.Println()
	}
}

func orAbsent(value int) string {
	if value == 0 {
		return "absent"
	}
	return strconv.Itoa(value)
}

// race goes on until the writer has had its share of the time, however the threads are scheduled.
func race(random *rand.Rand, hits int) {
	var changes int32
	var current atomic.Value
	current.Store(map[int]int{1: 3})
	go func() {
		for {
			m := map[int]int{1: 3}
			current.Store(m)
			for i := 0; i < 2000; i++ {
				if key := 1 + 1000*random.Intn(60); random.Intn(3) > 0 {
					m[key] = 3 * key
				} else {
					delete(m, key)
				}
				atomic.AddInt32(&changes, 1)
				for pause := random.Intn(1 << uint(random.Intn(16))); pause > 0; pause-- {
					current.Load()
				}
			}
		}
	}()
	for i := 0; i < 5*hits || atomic.LoadInt32(&changes) < 200; i++ {
		show_map_ints(current.Load().(map[int]int), 7001)
	}
}
