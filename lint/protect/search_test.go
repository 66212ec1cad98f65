package protect

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

var unlimited = prove.Limits{Time: prove.NoTimeLimit}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func key(t *fault.Tensor, index, bit int) string { return fmt.Sprint(t.TensorID, index, bit) }

func rowsByBit(bits []Bit) map[string]int {
	rows := map[string]int{}
	for _, b := range bits {
		rows[key(b.Tensor, int(b.Index), int(b.Bit))] = int(b.Rows)
	}
	return rows
}

// bruteForce edits a copy of the network, and evaluates it whole.
func bruteForce(q Question) (rows map[string]int, open int64) {
	rows = map[string]int{}
	net := op.Clone(q.Network)
	eval := net.Eval
	if net.Integer() {
		eval = func(input []float64) []float64 { return testnet.IntegerEval(net, input) }
	}
	var healthy [][]float64
	for row := range q.Rows.Rows {
		healthy = append(healthy, eval(q.Rows.Row(row)))
	}
	breaks := func(got, want []float64) bool {
		broken := q.Classifier && models.TopClass(got) != models.TopClass(want)
		want = slices.Clone(want)
		net.Head.Apply(got)
		net.Head.Apply(want)
		for k := range got {
			broken = broken || !(math.Abs(got[k]-want[k]) < math.MaxFloat32) || q.Budget != nil && math.Abs(got[k]-want[k]) > q.Budget.Of(k)
		}
		return broken
	}
	for _, t := range fault.NewAtlas(net).Tensors() {
		for index, stored := range t.Values {
			for bit := range t.Format.Bits() {
				if q.Protection.Safe(t, index)>>bit&1 == 1 {
					continue
				}
				t.Values[index], open = t.Coding(index).Flip(stored, 1<<bit), open+1
				for row, want := range healthy {
					if breaks(eval(q.Rows.Row(row)), want) {
						rows[key(t, index, bit)]++
					}
				}
			}
			t.Values[index] = stored
		}
	}
	return rows, open
}

func TestSearchEqualsBruteForce(t *testing.T) {
	found := 0
	for seed := range uint64(24) {
		rng := testnet.Rand(seed)
		q := Question{Classifier: seed%2 == 0, CountRows: true}
		switch seed % 3 {
		case 0:
			q.Network, q.Rows = testnet.Integer(rng)
		case 1:
			q.Network, q.Rows = testnet.IntegerMLP(rng, models.DoubleRounding, 6, 5, 4, 3)
		default:
			q.Network = testnet.MLP(rng, models.Activation{Kind: models.ReLU}, 4, 5, 3)
			testnet.Store(q.Network, models.Float32)
			q.Rows = testnet.Rows(rng, testnet.Box(rng, 4), 4)
		}
		q.Rows = q.Rows.Pick([]int{0, 1, 2})
		if !q.Classifier {
			q.Budget = models.PerOutput{0.1234}
		}
		if seed%4 == 1 {
			q.Protection = must(Parse(q.Network, []string{"weights^6", "biases^12-31"})).Protection
		}
		want, open := bruteForce(q)
		c := must(Search(t.Context(), q, unlimited))
		if got := rowsByBit(c.Bits); !maps.Equal(got, want) || c.Undecided != 0 {
			t.Fatalf("seed %d: %d bits are critical, want %d, with the same rows", seed, len(got), len(want))
		}
		if c := must(Search(t.Context(), q, prove.Limits{})); c.Undecided != open {
			t.Fatalf("seed %d: with no time, %d of %d open bits are undecided", seed, c.Undecided, open)
		}
		q.CountRows = false
		if c := must(Search(t.Context(), q, unlimited)); int64(len(c.Bits))+c.Undecided != int64(len(want)) {
			t.Fatalf("seed %d: without counting rows, %d bits and not %d", seed, int64(len(c.Bits))+c.Undecided, len(want))
		}
		found += len(want)
	}
	if found < 1000 {
		t.Errorf("only %d bits were critical", found)
	}
}

func TestWhatALimitLeavesIsUndecided(t *testing.T) {
	net, rows := testnet.IntegerMLP(testnet.Rand(1), models.DoubleRounding, 30, 60, 40, 4)
	q := Question{Network: net, Rows: rows, Classifier: true}
	all := must(Search(t.Context(), q, unlimited))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for stop, c := range map[prove.Stop]*Critical{
		prove.OutOfWork:   must(Search(t.Context(), q, prove.Limits{Time: prove.NoTimeLimit, Work: all.Work / 2})),
		prove.OutOfTime:   must(Search(t.Context(), q, prove.Limits{})),
		prove.Interrupted: must(Search(cancelled, q, unlimited)),
	} {
		if c.Stopped != stop || c.Undecided == 0 || int64(len(c.Bits))+c.Undecided < int64(len(all.Bits)) {
			t.Errorf("%s: stopped by %s, with %d bits listed and %d undecided, of %d critical", stop, c.Stopped, len(c.Bits), c.Undecided, len(all.Bits))
		}
		critical := rowsByBit(all.Bits)
		for bit := range rowsByBit(c.Bits) {
			if critical[bit] == 0 {
				t.Fatalf("%s: %v is listed, and is not critical", stop, bit)
			}
		}
	}
}

func deployed(tb testing.TB, name string) (*models.Network, *dataset.Set) {
	net := must(modelfile.Read(testnet.Shared(tb, "deployed", name+".tflite"), modelfile.Options{})).Network
	return net, must(dataset.Load(testnet.Shared(tb, "deployed", name+".rows.npz"), dataset.Options{Inputs: net.Inputs(), Task: models.Classification}))
}

func TestCriticalBitsAreThoseOfTensorFlow(t *testing.T) {
	for _, name := range []string{"mlp_int8", "cnn_int8"} {
		net, data := deployed(t, name)
		c := must(Search(t.Context(), Question{Network: net, Rows: data.Inputs, Classifier: true, CountRows: true}, unlimited))
		var list bytes.Buffer
		must(0, WriteList(&list, net, c.Bits))
		got, want := map[[2]int]string{}, map[[2]int]string{}
		for _, r := range must(csv.NewReader(&list).ReadAll())[1:] {
			bit := must(strconv.Atoi(r[3]))
			got[[2]int{must(strconv.Atoi(r[2])) + bit/8, bit % 8}] = r[4]
		}
		for _, r := range must(csv.NewReader(bytes.NewReader(must(os.ReadFile(testnet.Shared(t, "deployed", name+".critical.csv"))))).ReadAll())[1:] {
			want[[2]int{must(strconv.Atoi(r[0])), must(strconv.Atoi(r[1]))}] = r[2]
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: %d bits, want %d with the same rows", name, len(got), len(want))
		}
	}
}
