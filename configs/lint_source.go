package configs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// DefaultLintFile is the config that ftlint reads from the working folder unless told otherwise.
const DefaultLintFile = ".ftlint.yaml"

const configFlag = "config"

// AddLintFlags defines the flags of the groups, and --config.
func AddLintFlags(flags *pflag.FlagSet, groups LintGroup) {
	flags.SortFlags = false
	for _, o := range lintOptions {
		if o.group&groups != 0 {
			flag := flags.VarPF(&lintFlag{option: o}, o.name, "", o.help)
			if o.isSwitch {
				flag.NoOptDefVal = "true"
			}
		}
	}
	flags.String(configFlag, "", "the config `FILE`, or \"\" for none (default "+DefaultLintFile+")")
}

// lintFlag checks a value as it is given and keeps it as text.
type lintFlag struct {
	option lintOption
	text   string
}

func (f *lintFlag) String() string { return f.text }

func (f *lintFlag) Type() string {
	if f.option.isSwitch {
		return "bool"
	}
	return "string"
}

func (f *lintFlag) Set(text string) error {
	if text == "" {
		// A script's unset variable must not drop a requirement.
		return errors.New("it needs a value")
	}
	if (f.option.name == ruleOption || f.option.name == protectOption) && f.text != "" {
		text = f.text + "," + text
	}
	f.text = text
	return f.option.set(&Lint{}, text)
}

// LintSource holds the places that ftlint's settings come from. A flag wins over an FTLINT_
// variable, which wins over the config file.
type LintSource struct {
	flags *pflag.FlagSet
	env   map[string]string // by flag name
	file  lintFile
	// outside has the settings that variables and the command line itself give.
	outside map[string]outsideValue
}

type outsideValue struct {
	text, from string
	isFlag     bool
}

// noteOutside must come before any flag is filled in.
func (s *LintSource) noteOutside() {
	s.outside = map[string]outsideValue{}
	isSetting := func(name string) bool { return optionNamed(name).name != "" || slices.Contains(CampaignKeys, name) }
	for name, text := range s.env {
		if isSetting(name) {
			s.outside[name] = outsideValue{text: text, from: VariableName(name)}
		}
	}
	s.flags.Visit(func(flag *pflag.Flag) {
		if !isSetting(flag.Name) {
			return
		}
		text := flag.Value.String()
		if flag.Name == ruleOption {
			text = strings.Trim(s.env[ruleOption]+","+text, ",")
		}
		s.outside[flag.Name] = outsideValue{text, "--" + flag.Name, true}
	})
}

// NewLintSource reads the environment, given as KEY=value, and the config file. The flags must be parsed.
func NewLintSource(flags *pflag.FlagSet, environment []string) (*LintSource, error) {
	s := &LintSource{flags: flags, env: map[string]string{}}
	for _, variable := range environment {
		key, value, _ := strings.Cut(variable, "=")
		if name, ok := strings.CutPrefix(key, "FTLINT_"); ok && value != "" {
			s.env[strings.ReplaceAll(strings.ToLower(name), "_", "-")] = value
		}
	}
	for _, o := range lintOptions {
		if text, ok := s.env[o.name]; ok && !flags.Changed(o.name) {
			if err := o.set(&Lint{}, text); err != nil {
				return nil, fmt.Errorf("%s: %w", VariableName(o.name), err)
			}
		}
	}
	if flags.Changed(RequirementFlag) && (s.Picked() == nil || slices.Contains(s.Picked(), "")) {
		return nil, fmt.Errorf("--%s: it needs a value", RequirementFlag)
	}
	s.noteOutside()
	return s, s.readFile()
}

// VariableName is the variable that stands for a flag.
func VariableName(flag string) string {
	return "FTLINT_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (s *LintSource) readFile() (err error) {
	path, named := s.env[configFlag]
	if s.flags.Changed(configFlag) {
		path, named = s.flags.Lookup(configFlag).Value.String(), true
	}
	if named {
		if path != "" {
			s.file, err = readLintFile(path)
		}
		return err
	}
	// A gate must not pass because its file has the other common ending.
	for _, path := range []string{DefaultLintFile, ".ftlint.yml"} {
		s.file, err = readLintFile(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// For gives the settings of the model at a path, leaving aside any list of requirements.
func (s *LintSource) For(modelPath string) (Lint, error) {
	store := viper.New()
	var rules []string // these add up, where other settings replace one another
	for _, layer := range append(s.file.layersFor(modelPath), s.env) {
		settings := map[string]any{}
		for name, text := range layer {
			settings[name] = text
		}
		if err := store.MergeConfigMap(settings); err != nil {
			return Lint{}, err
		}
		rules = append(rules, layer[ruleOption])
	}
	values := map[string]string{}
	for _, o := range lintOptions {
		if flag := s.flags.Lookup(o.name); flag != nil {
			// A command may have a flag of its own by the same name, such as a list of rates.
			if _, ours := flag.Value.(*lintFlag); !ours {
				continue
			}
			if err := store.BindPFlag(o.name, flag); err != nil {
				return Lint{}, err
			}
		}
		text := store.GetString(o.name)
		if o.name == ruleOption {
			text = strings.Join(slices.Compact(slices.DeleteFunc(append(rules, text), func(r string) bool { return r == "" })), ",")
		}
		if text != "" {
			values[o.name] = text
		}
	}
	settings, err := ParseLint(values)
	maps.DeleteFunc(values, func(name, _ string) bool { return s.flags.Changed(name) })
	settings.Shared, settings.Signals = slices.Sorted(maps.Keys(values)), s.file.signalsFor(modelPath)
	return settings, err
}

// Fill gives a command's own flags, where they were not set, their FTLINT_ variable or else the
// value at the top of the config file.
func (s *LintSource) Fill(names ...string) error {
	for _, name := range names {
		text, from := s.env[name], VariableName(name)
		if text == "" {
			text, from = s.file.top.values[name], s.file.path+": "+name
		}
		if text == "" || s.flags.Lookup(name) == nil || s.flags.Changed(name) {
			continue
		}
		var err error
		if list, ok := s.flags.Lookup(name).Value.(pflag.SliceValue); ok {
			err = list.Replace(strings.Split(text, ","))
		} else {
			err = s.flags.Set(name, text)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", from, err)
		}
	}
	return nil
}

// Path is the config file that was read, or empty.
func (s *LintSource) Path() string { return s.file.path }

// Models lists the files that the config's path patterns match.
func (s *LintSource) Models() ([]string, error) { return s.file.models() }

// CheckPatterns reports a pattern that matches no file, not even one of the named models.
func (s *LintSource) CheckPatterns(named []string) error { return s.file.checkPatterns(named) }

// HasEntry reports whether a pattern of the config matches the model.
func (s *LintSource) HasEntry(modelPath string) bool { return len(s.file.layersFor(modelPath)) > 1 }
