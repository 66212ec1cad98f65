package main

import (
	"os/exec"
	"path/filepath"
)

func init() {
	groups = append(groups, group{"models", "From a state dict to its hash and weight maxima, whole process", func(s *harness) {
		s.compare("8-32-32-2", func() (timing, error) { return timeModel(s, 8, 32, 32, 2) })
		s.compare("four layers of 5,000 × 5,000, 400 MB", func() (timing, error) { return timeModel(s, 5000, 5000, 5000, 5000, 5000) })
	}})
}

// timeModel counts ftlint's theorem bounds too, which the peer does not compute.
func timeModel(s *harness, widths ...int) (timing, error) {
	ftlint, err := built("ftlint")
	if err != nil {
		return timing{}, err
	}
	path := filepath.Join(s.folder, "model.pt")
	var peer struct {
		Seconds float64
		Version string
	}
	if err := s.python("models.py", []any{path, widths}, &peer); err != nil {
		return timing{}, err
	}
	ours, err := fastest(func() error { return exec.Command(ftlint, path, "--activation", "relu", "--time-limit", "0").Run() })
	return timing{"PyTorch " + peer.Version + ", `torch.load`", peer.Seconds, ours}, err
}
