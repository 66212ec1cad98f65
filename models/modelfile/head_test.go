package modelfile

import (
	"path/filepath"
	"testing"

	"ftnet/models"
)

// Tuning keeps a custom class's names by putting a graph in the record, which must not settle the head.
func TestAnUnknownHeadStaysSoInAStateDictThatKeepsItsNames(t *testing.T) {
	from := filepath.Join(filepath.Dir(ownCorpus(t)[0]), "arithmetic", "room_funnel.pth")
	relu, tanh := models.NewActivation(models.ReLU), models.NewActivation(models.Tanh)
	options := Options{Activations: []models.Activation{relu}}
	model := must(Read(from, options))
	for name, unknown := range map[string]bool{"tuned.pt": true, "tuned.onnx": false} {
		path := filepath.Join(t.TempDir(), name)
		draft := must(must(Retrain(from, model, options, path)).Draft(model.Network, models.Record{HeadUnknown: model.HeadUnknown}))
		if err := draft.Save(); err != nil {
			t.Fatal(err)
		}
		if written := must(Read(path, Options{})); written.HeadUnknown != unknown || written.WeightsOnly {
			t.Errorf("%s: the head is unknown: %v; it has no graph: %v", name, written.HeadUnknown, written.WeightsOnly)
		}
		headed := Options{}
		for range model.Network.Depth() {
			headed.Activations = append(headed.Activations, relu)
		}
		headed.Activations = append(headed.Activations, tanh)
		if written, err := Read(path, headed); (err == nil) != unknown || unknown && written.Network.Head.Name() != "tanh" {
			t.Errorf("%s with a tanh head: %v", name, err)
		}
	}
}
