package models_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
)

func TestValidateNamesThePlace(t *testing.T) {
	for want, spoil := range map[string]func(*models.Network){
		"layer 2: weight [1, 0] is NaN": func(n *models.Network) { n.Layers[1].Weights[3] = math.NaN() },
		"layer 1: bias [2] is +Inf":     func(n *models.Network) { n.Layers[0].Bias[2] = math.Inf(1) },
		"layer 1: the activation":       func(n *models.Network) { n.Layers[0].Activation = models.Activation{} },
		"layer 2 takes 2 values":        func(n *models.Network) { n.Layers = slices.Delete(n.Layers, 1, 2) },
		"no hidden layer":               func(n *models.Network) { n.Layers = n.Layers[2:] },
		"set it aside as the head":      func(n *models.Network) { n.Layers = n.Layers[:2] },
	} {
		net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2, 1)
		if spoil(net); net.Validate() == nil || !strings.Contains(net.Validate().Error(), want) {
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
