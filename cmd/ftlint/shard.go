package main

import (
	"github.com/spf13/pflag"

	"ftnet/internal/shard"
)

func defineShard(flags *pflag.FlagSet, of string) {
	flags.String("shard", "", "run only part `I/N` of "+of+"\n(auto or auto/N takes I from Slurm, Kubernetes or a CI system)")
}

// readShard gives the whole job where --shard is not set.
func (a *app) readShard(flags *pflag.FlagSet) (shard.Shard, error) {
	if !flags.Changed("shard") {
		return shard.Shard{}, nil
	}
	return shard.Parse(flags.Lookup("shard").Value.String(), a.env)
}
