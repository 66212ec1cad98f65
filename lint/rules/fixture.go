package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// FixtureModel is the name that a fixture's network is written under.
const FixtureModel = "model.pt"

// Fixture is a small model that a rule reports.
type Fixture struct {
	About string
	Flags string // with spaces between them

	network func() *models.Network
	record  models.Record
	files   map[string]string // others that the flags name
}

// Write puts the fixture's files into a folder.
func (f Fixture) Write(folder string) error {
	for name, content := range f.files {
		if err := atomicfile.WriteBytes(filepath.Join(folder, name), []byte(content)); err != nil {
			return err
		}
	}
	return modelfile.Write(filepath.Join(folder, FixtureModel), f.network(), f.record)
}

// Uniform is a network of one input and one output, whose hidden layers have 16 neurons with
// weights of 1 and whose output is their mean. The edits then change it.
func Uniform(kind models.Kind, depth int, edits ...func(*models.Network)) func() *models.Network {
	return func() *models.Network {
		const width = 16
		dense := func(in, out int, weight float64, kind models.Kind) models.Node {
			return op.DenseNode(slices.Repeat([]float64{weight}, in*out), make([]float64, out), models.NewActivation(kind))
		}
		nodes := []models.Node{dense(1, width, 1, kind)}
		for range depth - 1 {
			nodes = append(nodes, dense(width, width, 1, kind))
		}
		net := op.Chain(append(nodes, dense(width, 1, 1.0/width, models.Identity))...)
		for _, edit := range edits {
			edit(net)
		}
		return net
	}
}

// DenseAt is node i of a fixture.
func DenseAt(net *models.Network, i int) *op.Dense { return net.Node(i).Op.(*op.Dense) }

// Command lints the fixture from its folder.
func (f Fixture) Command() string { return strings.TrimSpace("ftlint " + FixtureModel + " " + f.Flags) }
