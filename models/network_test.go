package models_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestValidateNamesThePlace(t *testing.T) {
	for want, spoil := range map[string]func(*models.Network){
		`node 2 (dense): value 3 of parameter 1 is NaN`: func(n *models.Network) { testnet.Dense(n, 2).Weights.Values[3] = math.NaN() },
		`node 1 (dense): value 2 of tensor "b" is +Inf`: func(n *models.Network) {
			testnet.Dense(n, 1).Bias = models.Parameter{Name: "b", Values: []float64{0, 0, math.Inf(1)}}
		},
		"node 1 (dense): the activation":             func(n *models.Network) { n.Node(1).Activation = models.Activation{} },
		"node 2 (dense): it takes 2 values":          func(n *models.Network) { *n = *op.Chain(n.Nodes[0], n.Nodes[2]) },
		"reads node 2, which does not come before":   func(n *models.Network) { n.Node(2).From = []int{2} },
		"node 2 (dense) does not lead to the output": func(n *models.Network) { n.Node(3).From = []int{0} },
		"no hidden layer":                            func(n *models.Network) { *n = *op.Chain(n.Nodes[2]) },
		"set it aside as the head":                   func(n *models.Network) { *n = *op.Chain(n.Nodes[:2]...) },
	} {
		net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2, 1)
		spoil(net)
		if net.Validate() == nil || !strings.Contains(net.Validate().Error(), want) {
			t.Errorf("got %v, want %q", net.Validate(), want)
		}
	}
}

func TestBoxesSurviveTextAndJSON(t *testing.T) {
	want := models.Box{{Lo: -0.1, Hi: 1e21}, {Lo: math.Inf(-1), Hi: 2}}
	if got, err := models.ParseBox(want.String(), 2); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s reads back as %v, %v", want, got, err)
	}
	var got models.Box
	if text, _ := json.Marshal(want); json.Unmarshal(text, &got) != nil || !slices.Equal(got, want) {
		t.Errorf("%s reads back as %v", text, got)
	}
	for _, bad := range []string{"", "1", "1:0", "0:1,0:1,0:1", "nan:1", "inf:inf"} {
		if box, err := models.ParseBox(bad, 2); err == nil {
			t.Errorf("%q was read as %v", bad, box)
		}
	}
}
