package shard

import (
	"fmt"
	"strconv"
	"strings"
)

// scheduler is the variables in which a system numbers its parallel jobs, from 0 or from 1.
type scheduler struct{ index, count string }

const slurmIndex = "SLURM_ARRAY_TASK_ID"

var schedulers = []scheduler{
	{slurmIndex, "SLURM_ARRAY_TASK_COUNT"},
	{"JOB_COMPLETION_INDEX", ""},       // Kubernetes
	{"CI_NODE_INDEX", "CI_NODE_TOTAL"}, // GitLab
	{"CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL"},
	{"BUILDKITE_PARALLEL_JOB", "BUILDKITE_PARALLEL_JOB_COUNT"},
}

type variables map[string]string

func variablesOf(environment []string) variables {
	v := variables{}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		v[name] = value
	}
	return v
}

func (v variables) number(name string) (int, error) {
	n, err := strconv.Atoi(v[name])
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s is %q, and it must be a whole number from 0", name, v[name])
	}
	return n, nil
}

// fromScheduler takes the count from the scheduler too, if it is 0.
func fromScheduler(v variables, count int) (found Shard, _ error) {
	var names []string
	foundIn := ""
	for _, s := range schedulers {
		names = append(names, s.index)
		if v[s.index] == "" {
			continue
		}
		own, err := s.read(v, count)
		if err != nil {
			return Shard{}, err
		}
		if foundIn != "" && own != found { // one scheduler's job may have started another's
			return Shard{}, fmt.Errorf("%s makes this shard %s, and %s makes it %s: give the number that you mean, as I/N", foundIn, found, s.index, own)
		}
		found, foundIn = own, s.index
	}
	if foundIn == "" {
		return Shard{}, fmt.Errorf("this is no task of a job array, since none of %s is set: give its number, as I/N", strings.Join(names, ", "))
	}
	return found, nil
}

func (s scheduler) read(v variables, count int) (Shard, error) {
	index, err := v.number(s.index)
	if err != nil {
		return Shard{}, err
	}
	total, totalErr := v.number(s.count)
	given := count > 0
	switch {
	case !given && v[s.count] == "":
		return Shard{}, fmt.Errorf("%s gives the shard's number, and nothing gives their count: write auto/N", s.index)
	case !given && totalErr != nil:
		return Shard{}, totalErr
	case !given:
		count = total
	}
	if s.index == slurmIndex {
		// Evenly spaced tasks all differ in this remainder, wherever they start. For tasks 1 to N, or
		// 0 to N − 1, it is the task's own number, so a few can be run again with auto/N.
		if step, even := v.slurmStep(count); even && total == count {
			index = index / step % count
		} else if !given {
			return Shard{}, fmt.Errorf("the Slurm array's tasks are not evenly spaced: write auto/N, which takes %s as I", s.index)
		}
	}
	if found := numbered(index, count); found.Valid() {
		return found, nil
	}
	return Shard{}, fmt.Errorf("%s is %d, and there is no such shard among %d", s.index, index, count)
}

// slurmStep reports whether count tasks, a step apart, reach from the array's first to its last.
func (v variables) slurmStep(count int) (step int, even bool) {
	step, _ = v.number("SLURM_ARRAY_TASK_STEP")
	step = max(step, 1)
	first, firstErr := v.number("SLURM_ARRAY_TASK_MIN")
	last, lastErr := v.number("SLURM_ARRAY_TASK_MAX")
	return step, count > 0 && (firstErr != nil || lastErr != nil || last-first == (count-1)*step)
}
