package trainer

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/testnet"
)

// stepLosses are settings. Each N is replaced by a small count, and by large ones.
var stepLosses = [][2]string{
	{"crash", "loss.certified=0.9 faults.count=N"},
	{"byzantine", "loss.certified=0.9 faults.count=N faults.model=byzantine"},
	{"synapse-crash", "loss.certified=0.9 faults.count=N faults.model=synapse-crash"},
	{"synapse-byzantine", "loss.certified=0.9 faults.count=N faults.model=synapse-byzantine"},
	{"stuck-at", "loss.certified=0.9 faults.count=N faults.model=stuck-at faults.stuck_at=min,max"},
	{"bit-flip", "loss.certified=0.9 faults.count=N faults.model=bit-flip faults.bits=sign,mantissa"},
	{"weight-bit-flip", "loss.certified=0.9 faults.count=N faults.model=weight-bit-flip faults.bits=sign,mantissa"},
	{"int8-bit-flip", "loss.certified=0.9 faults.count=N faults.model=weight-bit-flip faults.protect=biases model.weights=int8 output=m.onnx"},
	{"weight-stuck-at", "loss.certified=0.9 faults.count=N faults.model=weight-stuck-at faults.stuck_at=0,max"},
	{"weight-drift", "loss.certified=0.9 faults.drift=3%"},
	{"drift-and-stuck", "loss.certified=0.9 faults.count=N faults.drift=3% faults.stuck_at=0,max"},
	{"sampled-crash", "loss.multi_node=0.9 faults.rate=0.05"},
	{"sampled-bit-flip", "loss.multi_node=0.9 faults.rate=0.001 faults.model=bit-flip faults.bits=sign,mantissa"},
	{"sampled-weight-bit-flip", "loss.multi_node=0.9 faults.rate=0.001 faults.model=weight-bit-flip faults.bits=sign,mantissa"},
	{"sampled-drift-and-stuck", "loss.multi_node=0.9 faults.rate=0.01 faults.drift=3% faults.stuck_at=0,max"},
	{"theorem-crash", "loss.theorem2=0.001 faults.count=N"},
	{"theorem-synapse-crash", "loss.theorem2=0.001 faults.count=N faults.model=synapse-crash"},
	{"theorem-drift-and-stuck", "loss.theorem2=0.001 faults.count=N faults.drift=3% faults.stuck_at=0,max"},
}

// BenchmarkStep reports the processor time of a step with each loss, as a multiple of a plain step's.
func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct{ inputs, width, outputs, batch int }{{8, 32, 10, 64}, {64, 128, 10, 128}, {784, 256, 10, 128}, {784, 1024, 10, 128}, {64, 256, 100, 128}} {
		for _, task := range []string{"classes", "rows", "box"} {
			data := noise(shape.batch, shape.inputs, shape.outputs, task == "classes")
			common := fmt.Sprintf("model.hidden=%[1]d,%[1]d model.start=random train.epochs=1000000 train.batch_size=%d", shape.width, shape.batch)
			if task == "rows" {
				common += " faults.scope=data"
			}
			for _, loss := range stepLosses {
				counts := []string{"2", "16", "95", "1000"}
				if !strings.Contains(loss[1], "=N") {
					counts = []string{"none"}
				}
				for _, count := range counts {
					b.Run(fmt.Sprintf("%d-%d-%[2]d-%d/%s/%s/%s", shape.inputs, shape.width, shape.outputs, task, loss[0], count), func(b *testing.B) {
						compareSteps(b, data, common, common+" "+strings.ReplaceAll(loss[1], "=N", "="+count))
					})
				}
			}
		}
	}
}

// compareSteps takes the two kinds of step by turns, so that both meet the same load on the machine.
func compareSteps(b *testing.B, data Data, plain, other string) {
	err := torch.Run(func(s *torch.Scope) (err error) {
		var runs [2]*run
		for i, overrides := range []string{plain, other} {
			runs[i], err = newRun(s, settings(b, strings.Fields(overrides)...), data, Options{})
			if err != nil {
				return err
			}
		}
		rows, steps := testnet.Rand(1).Perm(data.Train.Inputs.Rows), max(1, 20_000/runs[0].start.MultiplyAdds())
		var times [2][]time.Duration
		for b.Loop() {
			for i, r := range runs {
				began := processorTime()
				for range steps {
					if err := r.step(rows); err != nil {
						return err
					}
				}
				times[i] = append(times[i], (processorTime()-began)/time.Duration(steps))
			}
		}
		b.ReportMetric(float64(slices.Min(times[1])), "ns/op")
		b.ReportMetric(float64(slices.Min(times[1]))/float64(slices.Min(times[0])), "×plain")
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// noise is rows with nothing to learn.
func noise(rows, inputs, outputs int, classes bool) Data {
	rng := testnet.Rand(1)
	set := &dataset.Set{Inputs: testnet.Rows(rng, slices.Repeat(models.Box{{Hi: 1}}, inputs), rows)}
	if !classes {
		set.Targets = testnet.Rows(rng, testnet.Box(rng, outputs), rows)
	}
	for row := 0; row < rows && classes; row++ {
		set.Labels = append(set.Labels, row%outputs)
	}
	return Data{Train: set}
}
