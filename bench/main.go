// Command bench times ftnet beside its peers in one run, and prints Markdown tables.
//
//	go run ./bench [-only TEXT] [GROUP...]
//
// FTNET_PYTHON names a Python with PyTorch, FTNET_TENSORFLOW one with TensorFlow, and FTNET_SHARED a
// folder with the published networks. Whatever lacks its files is skipped, with a message. A group
// registers itself from a file of its own, and its peers are Python scripts in this folder.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"ftnet/models/kernel"
)

// group is comparisons that share a table.
type group struct {
	name, title string
	run         func(*harness)
}

var groups []group

func main() {
	only := flag.String("only", "", "run only the comparisons whose name holds this `text`")
	flag.Parse()
	if err := run(flag.Args(), *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(chosen []string, only string) error {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no group %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	folder, err := os.MkdirTemp("", "ftnet-bench")
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, %s kernels\n", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), kernel.Name())
	s := &harness{folder: folder, only: only}
	for _, g := range groups {
		if len(chosen) == 0 || slices.Contains(chosen, g.name) {
			s.heading = g.title
			g.run(s)
		}
	}
	return errors.Join(s.failures, os.RemoveAll(folder))
}
