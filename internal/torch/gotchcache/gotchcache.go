// Package gotchcache keeps gotch from ending a process that has no home folder to write in.
//
// gotch's init makes a cache folder under HOME, and calls log.Fatal if it cannot. Go initialises
// the packages that are ready in the order of their import paths, so importing this one is enough
// to run before it.
package gotchcache

import "os"

func init() {
	const variable = "GOTCH_CACHE"
	if os.Getenv(variable) != "" {
		return
	}
	if home := os.Getenv("HOME"); home == "" || os.MkdirAll(home+"/.cache/gotch", 0o755) != nil {
		_ = os.Setenv(variable, os.TempDir()) // fails only for a malformed name
	}
}
