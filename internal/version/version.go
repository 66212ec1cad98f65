// Package version names this build.
package version

// Number is the release. It is written into model files and reports.
const Number = "0.2.0"
