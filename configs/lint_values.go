package configs

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

func verbatim(text string) (string, error) { return text, nil }

func nameList(text string) ([]string, error) {
	names := strings.Split(text, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if names[i] == "" {
			return nil, fmt.Errorf("%q holds an empty name: put one comma between two names", text)
		}
	}
	return names, nil
}

// ranges checks the form of a box. Its length is checked against each model.
func ranges(text string) (string, error) {
	_, err := models.ParseBox(text, strings.Count(text, ",")+1)
	return text, err
}

func oneWordOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		word := T(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(choices, word) {
			return "", fmt.Errorf("%q is not one of %s", text, strings.ReplaceAll(settingText(reflect.ValueOf(choices)), ",", ", "))
		}
		return word, nil
	}
}

// numberFormat takes "file" too, so that a flag can undo the config's.
func numberFormat(text string) (models.Precision, error) {
	if strings.EqualFold(strings.TrimSpace(text), string(models.AsFile)) {
		return models.AsFile, nil
	}
	return fault.ParseFormat(text)
}

func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func listOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (values []T, _ error) {
		for part := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(part))
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
}

// scalar reads a number or a duration as a config file's are read.
func scalar[T any](text string) (value T, err error) {
	parsed, err := parseScalar(text, reflect.TypeFor[T]())
	if err != nil {
		return value, err
	}
	return reflect.ValueOf(parsed).Convert(reflect.TypeFor[T]()).Interface().(T), nil
}

func checked[T any](must string, ok func(T) bool) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := scalar[T](text)
		if err == nil && !ok(value) {
			err = fmt.Errorf("it is %s, and it must be %s", text, must)
		}
		return value, err
	}
}

var (
	positive    = checked("more than 0", func(x float64) bool { return x > 0 })
	notNegative = checked("0 or more", func(x float64) bool { return x >= 0 })
	fraction    = checked("from 0 to 1, such as 0.95 for 95%", func(x float64) bool { return x >= 0 && x <= 1 })
	risk        = checked("above 0 and below 1", func(x float64) bool { return x > 0 && x < 1 })
	confidence  = checked("above 0 and below 1, such as 0.95", func(x float64) bool { return x > 0 && x < 1 })
	upsetRate   = checked("above 0 and below 1, such as 1e-9", func(x float64) bool { return x > 0 && x < 1 })
	work        = checked("more than 0 (for no refining, set the time limit to 0)", func(n int64) bool { return n > 0 })
)

// drift moves a percentage's point in the text, so that 0.7% and 0.007 are one number.
func drift(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := scalar[float64](strings.TrimSpace(number))
	if err == nil && percent {
		share, err = strconv.ParseFloat(strconv.FormatFloat(share, 'f', -1, 64)+"e-2", 64)
	}
	if err != nil || !(share > 0 && share < 1) {
		return 0, fmt.Errorf("%q is not a share above 0 and below 100%%: write it as 3%% or 0.03", text)
	}
	return share, nil
}

// HoursInYear is a Julian year's.
const HoursInYear = 365.25 * 24

// longSpan reads a duration, which may also be in days or years.
func longSpan(text string) (time.Duration, error) {
	const mostYears = 290 // what a Duration holds
	compact := strings.ReplaceAll(strings.ToLower(text), " ", "")
	span, err := time.ParseDuration(compact)
	for name, unit := range map[string]float64{"s": 1.0 / 3600, "d": 24, "y": HoursInYear} {
		number, has := strings.CutSuffix(compact, name)
		if n, misread := strconv.ParseFloat(number, 64); err != nil && has && misread == nil && n > 0 && n*unit <= mostYears*HoursInYear {
			span, err = time.Duration(math.Round(n*unit*float64(time.Hour))), nil
		}
	}
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%q is not a time above 0 and up to %d years: write it with its unit, as in 30s, 10m, 1h, 7d or 5y", text, mostYears)
	}
	return span, nil
}

// inputShape keeps the number of values in a row from overflowing.
func inputShape(text string) ([]int, error) {
	const mostValues = 1 << 24
	shape, err := listOf(checked("a whole number from 1, with no axis for the batch", func(n int) bool { return n > 0 }))(text)
	room := mostValues
	for _, size := range shape {
		room /= size
	}
	if room == 0 {
		return nil, fmt.Errorf("a row of the shape %s has more than the limit of %d values", text, mostValues)
	}
	return shape, err
}

func perOutput(text string) (models.PerOutput, error) {
	var values models.PerOutput
	if inner, ok := strings.CutPrefix(strings.TrimSpace(text), "["); ok && strings.HasSuffix(inner, "]") {
		text = strings.TrimSuffix(inner, "]") // as a config file has it
	}
	for part := range strings.SplitSeq(text, ",") {
		value, err := notNegative(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// epsilons refuses a 0 in a list, which no output could meet and a decimal comma would give.
func epsilons(text string) (models.PerOutput, error) {
	values, err := perOutput(text)
	if len(values) > 1 && slices.Contains(values, 0) {
		return nil, fmt.Errorf("%q is not a finite number, or a positive one for each output: write a decimal with a point, as in 0.5", text)
	}
	return values, err
}

const ignoreRecordedOption = "ignore-recorded"

// These flags may be repeated.
const ruleOption, protectOption = "rule", "protect"

func ruleLevels(text string) ([]RuleLevel, error) {
	var levels []RuleLevel
	for part := range strings.SplitSeq(text, ",") {
		rule, level, ok := strings.Cut(part, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not RULE=LEVEL, such as FT006=off", part)
		}
		if strings.EqualFold(level, "false") { // what a YAML 1.1 tool makes of "off"
			level = RuleOff
		}
		level, err := oneWordOf(RuleOff, "note", "warning", "error")(level)
		if err != nil {
			return nil, err
		}
		levels = append(levels, RuleLevel{strings.TrimSpace(rule), level})
	}
	return levels, nil
}
