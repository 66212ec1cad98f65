package main

import (
	"embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed *.py
var scripts embed.FS

// errSkipped marks a comparison that lacks something, which is not a failure.
var errSkipped = errors.New("skipped")

// harness is what the groups of one run share.
type harness struct {
	folder   string // for temporary files; removed at the end
	only     string
	heading  string // of a table that has no row yet
	failures error
}

// timing is the seconds that the same work takes both sides.
type timing struct {
	peerName   string // what ran, and how
	peer, ours float64
}

// compare prints one row. If measure's error wraps errSkipped, it says so and carries on.
func (s *harness) compare(work string, measure func() (timing, error)) {
	if !strings.Contains(work, s.only) {
		return
	}
	t, err := measure()
	switch {
	case errors.Is(err, errSkipped):
		fmt.Fprintf(os.Stderr, "%s: %v\n", work, err)
		return
	case err != nil:
		s.failures = errors.Join(s.failures, fmt.Errorf("%s: %w", work, err))
		return
	case s.heading != "":
		fmt.Printf("\n## %s\n\n| Work | Peer | Peer's time | Ours | Speed-up |\n| --- | --- | ---: | ---: | ---: |\n", s.heading)
		s.heading = ""
	}
	fmt.Printf("| %s | %s | %s | %s | %.1f× |\n", work, t.peerName, showSeconds(t.peer), showSeconds(t.ours), t.peer/t.ours)
}

func showSeconds(seconds float64) string {
	switch {
	case seconds >= 0.9995:
		return fmt.Sprintf("%.3g s", seconds)
	case seconds >= 0.9995e-3:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	default:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	}
}

// fastest runs work at least twice, and more for up to half a second, and gives its best seconds.
func fastest(work func() error) (float64, error) {
	best, began := time.Duration(1<<63-1), time.Now()
	for runs := 0; runs < 2 || time.Since(began) < time.Second/2; runs++ {
		start := time.Now()
		if err := work(); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start))
	}
	return best.Seconds(), nil
}

// python runs a script of this folder, which may import the others. The script gets the job as
// JSON in its one argument, and prints JSON for result.
func (s *harness) python(script string, job, result any) error {
	return s.pythonFrom("FTNET_PYTHON", script, job, result)
}

// pythonFrom takes the interpreter from another variable.
func (s *harness) pythonFrom(variable, script string, job, result any) error {
	interpreter := os.Getenv(variable)
	if interpreter == "" {
		return fmt.Errorf("%w: %s is not set", errSkipped, variable)
	}
	folder := filepath.Join(s.folder, "peers")
	if err := os.CopyFS(folder, scripts); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	argument, err := json.Marshal(job)
	if err != nil {
		return err
	}
	printed, err := output(interpreter, filepath.Join(folder, script), string(argument))
	if err != nil {
		return err
	}
	return json.Unmarshal(printed, result)
}

// writeFloats saves numbers for a peer, as little-endian float32.
func writeFloats(path string, values []float64) error {
	var content []byte
	for _, x := range values {
		content = binary.LittleEndian.AppendUint32(content, math.Float32bits(float32(x)))
	}
	return os.WriteFile(path, content, 0o600)
}

// output runs a program and gives what it prints. A failure holds its standard error.
func output(program string, arguments ...string) ([]byte, error) {
	printed, err := exec.Command(program, arguments...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, exit.Stderr)
	}
	return printed, err
}

// shared gives the path of a file under FTNET_SHARED.
func shared(parts ...string) (string, error) {
	root := os.Getenv("FTNET_SHARED")
	path := filepath.Join(append([]string{root}, parts...)...)
	if _, err := os.Stat(path); root == "" || err != nil {
		return "", fmt.Errorf("%w: FTNET_SHARED does not name a folder with %s", errSkipped, filepath.Join(parts...))
	}
	return path, nil
}

// built gives the path of a program that make build has made.
func built(program string) (string, error) {
	path, err := exec.LookPath(filepath.Join("bin", program))
	if err != nil {
		return "", fmt.Errorf("%w: there is no bin/%s; run make build", errSkipped, program)
	}
	return path, nil
}
