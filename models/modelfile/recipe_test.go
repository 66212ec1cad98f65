package modelfile

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestTheManualsLoadingRecipeKeepsFloat64(t *testing.T) {
	python := os.Getenv("FTNET_PYTHON")
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	const input = 1.7e9 + 0.25
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 1, 256, 1)
	first := net.Node(1).Op.(*op.Dense)
	for i, weight := range first.Weights.Values {
		first.Bias.Values[i] -= 1.7e9 * weight
	}
	checkRecipe(t, python, net, input)
}

func TestTheManualsLoadingRecipeAppliesTheScaling(t *testing.T) {
	python := os.Getenv("FTNET_PYTHON")
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	ends := op.Ends{Before: op.InputEnd.Scaling([]float64{1000}, []float64{8}), After: op.OutputEnd.Scaling([]float64{-3}, []float64{0.5})}
	checkRecipe(t, python, ends.Around(testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 1, 256, 1)), 1003)
}

func checkRecipe(t *testing.T, python string, net *models.Network, input float64) {
	recipe := regexp.MustCompile("(?s)```python\n(model = nn.Sequential.*?)```").FindSubmatch(must(os.ReadFile("../../docs/model-files.md")))
	script := fmt.Sprintf("import torch\nfrom torch import nn\nrows = [[%v]]\n%s\nprint(outputs.item())", input, recipe[1])
	command := exec.CommandContext(t.Context(), python, "-c", script)
	command.Dir, command.Stderr = filepath.Dir(write(t, "model.pt", net, models.Record{})), t.Output()
	got := must(strconv.ParseFloat(strings.TrimSpace(string(must(command.Output()))), 64))
	if want := net.Eval([]float64{input})[0]; math.Abs(got-want) > 1e-4 {
		t.Errorf("PyTorch gives %v, want %v", got, want)
	}
}
