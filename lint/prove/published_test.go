package prove

import (
	"context"
	"testing"

	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const convolutional = "mnist_zoo.onnx"

func published(tb testing.TB, name string) *models.Network {
	tb.Helper()
	folder := "networks"
	if name == convolutional {
		folder = "published"
	}
	model, err := modelfile.Read(testnet.Shared(tb, folder, name), modelfile.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return model.Network
}

// onDigits asks about every nth of the thousand digits.
func onDigits(tb testing.TB, name string, faults, nth int) Question {
	tb.Helper()
	q := Question{Network: published(tb, name), Hypothesis: fault.Hypothesis{Count: fault.Count{faults}}}
	digits, err := dataset.Load(testnet.Shared(tb, "networks", "mnist_1000.csv.gz"), dataset.Options{Inputs: 784, Outputs: 10, Task: models.Classification})
	if err != nil {
		tb.Fatal(err)
	}
	var rows []int
	for row := 0; row < digits.Inputs.Rows; row += nth {
		rows, q.Labels = append(rows, row), append(q.Labels, digits.Labels[row])
	}
	q.Rows = digits.Inputs.Pick(rows)
	return q
}

func TestOneCrashOnPublishedClassifiers(t *testing.T) {
	for name, want := range map[string]int{"mnist_256x2.onnx": 211, "mnist_sigmoid_6x200.onnx": 952} {
		rows := decide(t, onDigits(t, name, 1, 1), 0).Rows
		if rows.Right != 993 || rows.Certified != want || rows.Unbroken != want {
			t.Errorf("%s: %d right, %d certified and %d unbroken, want 993, %d and %d", name, rows.Right, rows.Certified, rows.Unbroken, want, want)
		}
	}
}

func TestOneCrashOnAConvolutionalClassifier(t *testing.T) {
	for unit, want := range map[fault.Unit]int{fault.NeuronUnit: 987, fault.ChannelUnit: 931} {
		q := onDigits(t, convolutional, 1, 1)
		q.Unit, q.Precision = unit, models.AsFile
		if rows := decide(t, q, 0).Rows; rows.Right != 994 || rows.Certified != want || rows.Unbroken != want {
			t.Errorf("%s: %d right, %d certified and %d unbroken, want 994, %d and %d", unit, rows.Right, rows.Certified, rows.Unbroken, want, want)
		}
	}
}

func TestOneCrashInTheFilesArithmetic(t *testing.T) {
	q := onDigits(t, "mnist_sigmoid_6x200.onnx", 1, 1)
	q.Precision = models.AsFile
	if rows := decide(t, q, workInThirtySeconds/3).Rows; q.Network.Precision() != models.Float32 || rows.Certified < 948 || rows.Unbroken != 952 {
		t.Errorf("%d rows are certified in %s, and %d unbroken", rows.Certified, q.Network.Precision(), rows.Unbroken)
	}
}

// workInThirtySeconds is a little under what two cores do.
const workInThirtySeconds = 750_000

func TestTwoCrashesOnTheSigmoidClassifier(t *testing.T) {
	const nth = 13
	q := onDigits(t, "mnist_sigmoid_6x200.onnx", 2, nth)
	rows := decide(t, q, workInThirtySeconds/nth).Rows
	if undecided := rows.Unbroken - rows.Certified; 4*undecided > q.Rows.Rows {
		t.Errorf("%d of %d rows are undecided", undecided, q.Rows.Rows)
	}
}

func TestRowsOfTheDeepClassifierAreDecidedAtASteadyRate(t *testing.T) {
	q := onDigits(t, "mnist_relu_9_200.onnx", 2, 4)
	q.Precision, q.Rectified = models.AsFile, true
	for work, least := range map[int64]int{5000: 5, 50_000: 50} {
		if rows := decide(t, q, work).Rows; rows.Certified < least {
			t.Errorf("%d units of work certify %d rows", work, rows.Certified)
		}
	}
}

func TestAnEarlyVerdictLeavesNoRowOfTheDeepClassifierUndecided(t *testing.T) {
	q := onDigits(t, "mnist_relu_9_200.onnx", 2, 20)
	q.Precision, q.Rectified, q.MinAccuracy = models.AsFile, true, new(0.02)
	got := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 40_000}, Extras{}).Requirement
	if undecided := got.Rows.Unbroken - got.Rows.Certified; got.Verdict != Certified || undecided > 1 {
		t.Errorf("%s, with %d rows undecided", got.Verdict, undecided)
	}
}

func TestDriftOnAPublishedClassifier(t *testing.T) {
	q := onDigits(t, "mnist_256x2.onnx", 1, 1)
	q.Model, q.Drift, q.Precision = fault.WeightDrift, 0.03, models.AsFile
	if rows := decide(t, q, 0).Rows; rows.Certified < 962 || rows.Unbroken > 973 {
		t.Errorf("%d rows are certified, and %d unbroken", rows.Certified, rows.Unbroken)
	}
}
