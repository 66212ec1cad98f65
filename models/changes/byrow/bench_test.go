package byrow_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/dataset"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// BenchmarkPublished times one fault on one row of MLPerf Tiny's models.
func BenchmarkPublished(b *testing.B) {
	shared := os.Getenv("FTNET_SHARED")
	if shared == "" {
		b.Skip("FTNET_SHARED is not set")
	}
	for _, name := range []string{"resnet8_int8", "resnet8_float", "dscnn_int8", "mobilenet_int8"} {
		path := filepath.Join(shared, "published", name+".tflite")
		model, err := modelfile.Read(path, modelfile.Options{})
		if err != nil {
			b.Fatal(err)
		}
		net := model.Network
		rows, err := dataset.Load(path+".npz:x", dataset.Options{Inputs: net.Inputs(), Outputs: net.Outputs()})
		if err != nil {
			b.Fatal(err)
		}
		e := prepare(b, net, byrow.Options{Float32: true})
		b.Run(name+"/healthy", func(b *testing.B) {
			for b.Loop() {
				e.Enter(rows.Inputs.Row(0))
			}
		})
		for _, site := range []string{"weight", "neuron", "channel"} {
			hits := randomFlips(net, site)
			b.Run(name+"/"+site, func(b *testing.B) {
				start := e.Work()
				for n := 0; b.Loop(); n++ {
					if n%len(hits) == 0 {
						e.Enter(rows.Inputs.Row(n / len(hits) % rows.Inputs.Rows))
					}
					e.Run(hits[n%len(hits):][:1])
				}
				b.ReportMetric(float64(e.Work()-start)/float64(b.N), "multiply-adds/op")
			})
		}
	}
}

// randomFlips draws evenly from all weights, neurons or channels. A channel crashes.
func randomFlips(net *models.Network, site string) []changes.Hit {
	var all []changes.Hit
	rng, bits := rand.New(rand.NewPCG(1, 5)), net.Precision().Bits()
	for _, layer := range net.Layers() {
		if site == "weight" && layer.Weights > 0 {
			o := net.Node(layer.Weights).Op
			weights, patch := o.Parameters()[0], op.WeightsPerUnit(o)
			for k, w := range weights.Values {
				value := weights.Coding(k).Flip(w, 1<<rng.IntN(weights.Format.Bits()))
				all = append(all, changes.Hit{Node: int32(layer.Weights), To: int32(k / patch), From: int32(k % patch), Value: value})
			}
		}
		for j := 0; site == "neuron" && j < net.Width(layer.Node); j++ {
			all = append(all, changes.Hit{Kind: changes.FlipNeuron, Node: int32(layer.Node), To: int32(j), Flips: 1 << rng.IntN(bits)})
		}
		for j, plane := 0, net.Node(layer.Node).Plane; site == "channel" && plane > 1 && j < net.Width(layer.Node)/plane; j++ {
			all = append(all, changes.Hit{Kind: changes.SetNeuron, Node: int32(layer.Node), To: int32(j), Channel: true})
		}
	}
	rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), 4000)]
}
