package configs

// InjectKeys are the flags of ftlint inject that a variable or the config file can fill too.
var InjectKeys = []string{
	"weight-faults", "weight-fault-rate", "sites", "layer", "each-layer", "per-row", "noise",
	"margin", "confidence", "shard", "top", "float64", "checkpoint-dir",
	"fault-source", "fault-list", "trial-log", "critical-bits", "min-accuracy", "max-sdc-rate",
}

func init() { commandKeys = append(commandKeys, InjectKeys...) }
