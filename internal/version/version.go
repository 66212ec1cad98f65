// Package version names this build.
package version

import "runtime/debug"

// Number is the release. It is written into model files and reports.
const Number = "0.2.0"

// Build tells apart programs of one release that were built from different commits.
func Build() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return Number + " " + info.Main.Version
	}
	return Number
}
