package protect

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"strings"

	"ftnet/internal/bounded"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/models"
	"ftnet/models/fault"
)

// Protected is what --protect names in one network.
type Protected struct {
	Protection *fault.Protection `json:"-"`
	What       []string          `json:"what"` // as given
	Files      []bounded.File    `json:"files,omitempty"`
	Share
	Tensors []Tensor `json:"tensors,omitempty"` // all that can fail, protected or not
}

// Tensor says how much of one tensor is protected.
type Tensor struct {
	Name   string           `json:"name"` // as --protect takes it
	InFile string           `json:"name_in_file,omitempty"`
	Format models.Precision `json:"format"`
	// Positions is the bits that are protected in every value, as --bits takes them. Others may be in single values.
	Positions string `json:"positions,omitempty"`
	PerValue  int    `json:"per_value"` // how many those are
	Share
}

// Parse reads the items of --protect for a network, which is the copy if there is one. Items may hold
// commas, or have been cut at them. The result is nil if there are none.
func Parse(net *models.Network, items []string) (*Protected, error) {
	all := strings.Join(items, ",")
	if strings.Trim(all, ", ") == "" {
		return nil, nil
	}
	m := memoryOf(net)
	p := &Protected{Protection: &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: map[fault.TensorID]map[int]uint32{}}}
	for parts := strings.Split(all, ","); len(parts) > 0; {
		n := m.itemLength(parts)
		item := strings.TrimSpace(strings.Join(parts[:n], ","))
		parts = parts[n:]
		if item == "" {
			continue
		}
		if err := p.add(m, item); err != nil {
			return nil, fmt.Errorf("--protect %.80s: %w", plain.Line(item), err)
		}
		p.What = append(p.What, item)
	}
	p.Share = m.share(p.Protection)
	for _, t := range m.Tensors() {
		tensor := Tensor{Name: shortName(t), InFile: t.FileName(), Format: t.Format, Share: shareOf(t, p.Protection)}
		if whole := p.Protection.Safe(t, -1) & t.Format.AllBits(); whole != 0 {
			tensor.Positions, tensor.PerValue = fault.Bits{Numbered: whole}.String(), bits.OnesCount32(whole)
		}
		p.Tensors = append(p.Tensors, tensor)
	}
	return p, nil
}

// itemLength counts the leading parts that make one item, since a name or a path may hold commas.
func (m memory) itemLength(parts []string) int {
	const mostCommas = 32
	for n := min(len(parts), mostCommas+1); n > 1; n-- {
		item := strings.TrimSpace(strings.Join(parts[:n], ","))
		if tensors, _ := m.split(item); tensors != nil || exists(item) {
			return n
		}
	}
	return 1
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil || errors.Is(err, fs.ErrPermission)
}

// split takes NAME^BITS^BITS… apart. It gives no tensors if the name is unknown.
func (m memory) split(item string) (tensors []*fault.Tensor, positions []string) {
	parts := strings.Split(item, "^")
	for n := len(parts); n > 0 && !strings.Contains(strings.Join(parts[n:], ""), ","); n-- {
		if tensors := m.named(strings.Join(parts[:n], "^")); tensors != nil {
			return tensors, parts[n:]
		}
	}
	return nil, nil
}

func (p *Protected) add(m memory, item string) error {
	tensors, positions := m.split(item)
	switch {
	case tensors != nil:
	case exists(item):
		return p.addFile(m, item)
	case strings.EqualFold(item, "biases"): // a setting for many models holds for one that has none
		return nil
	case strings.HasSuffix(strings.ToLower(item), ".csv"):
		return errors.New("there is no such file: write one with ftlint inject --critical-bits")
	default:
		return fmt.Errorf("that is no file, tensor or layer: name biases, weights, output-layer, a file from --critical-bits, or one of %s", m.catalogue())
	}
	for _, position := range positions {
		if err := p.addBits(tensors, position); err != nil {
			return err
		}
	}
	for i := 0; i < len(tensors) && len(positions) == 0; i++ {
		p.Protection.Tensors[tensors[i].TensorID] = tensors[i].Format.AllBits()
	}
	return nil
}

// addBits protects a bit, a range or a field wherever the tensors have it. One of them must have it all.
func (p *Protected) addBits(tensors []*fault.Tensor, position string) (err error) {
	if strings.TrimSpace(position) == "" {
		return errors.New("a bit must follow ^, as in ^7, ^23-30 or ^exponent")
	}
	fits := false
	for _, t := range tensors {
		bits, misfit := flipFormat(t).ParseBits(position)
		if misfit == nil {
			fits = true
		} else {
			err = misfit
			bits, _ = models.Int32.ParseBits(position) // none for a field
		}
		for _, bit := range bits {
			p.Protection.Tensors[t.TensorID] |= 1 << bit & t.Format.AllBits()
		}
	}
	if fits {
		return nil
	}
	return err
}

// Safe is what a [fault.Behaviour] takes. It is nil for nil.
func (p *Protected) Safe() *fault.Protection {
	if p == nil {
		return nil
	}
	return p.Protection
}

// Assumption is the sentence for a report.
func (p *Protected) Assumption() string {
	return plain.Line(fmt.Sprintf("Protected memory does not fail: %s. That is %s. Nothing checks that the device protects them.", strings.Join(p.What, ", "), p.Share))
}

func (s Share) String() string {
	return fmt.Sprintf("%s of the %s stored bits (%s)", figure.Whole(int(s.Bits)), figure.Whole(int(s.OfBits)), figure.PercentUp(s.Fraction()))
}
