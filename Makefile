# docs/extending/contributing.md describes each target.
PYTHON ?= $(or $(shell python3.11 -c "import sys; print(sys.executable)" 2>/dev/null),python3)
JOBS ?= 2
FRAMEWORK ?= langgraph

TOOLS := $(CURDIR)/.venvs/tools/bin
READY := .venvs/tools/ready
ENVIRONMENT := "$(TOOLS)/python" scripts/environment.py
BENCHMARKS := $(patsubst benchmarks/bench_%.py,bench-%,$(wildcard benchmarks/bench_*.py))

export UV_PYTHON_DOWNLOADS := never
# Without bytecode, each process would compile its framework again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-model list lint docs run guardian-demo injection-demo bench soak litellm-environment mcp-proxy-environment release clean

test: $(READY)
	"$(TOOLS)/tox" run-parallel --parallel $(JOBS) --parallel-no-spinner $(TOX_OPTIONS)

test-%: $(READY)
	"$(TOOLS)/tox" run -e $* --skip-missing-interpreters=false -- $(ARGS)

# FRAMEWORK has a default for `make run`. Here it is a list, and all of them if it is not given.
test-model: $(READY)
	@"$(TOOLS)/python" scripts/try_model.py $(ARGS) \
		--model "$(or $(MODEL),$(error give MODEL and MODEL_URL))" \
		--model-url "$(or $(MODEL_URL),$(error give MODEL and MODEL_URL))" \
		--frameworks "$(if $(filter file,$(origin FRAMEWORK)),,$(FRAMEWORK))"

lint: test-lint

list: $(READY)
	@"$(TOOLS)/tox" list -d --no-desc

docs: $(READY)
	"$(TOOLS)/python" scripts/generate_docs.py
	"$(TOOLS)/python" scripts/build_site.py

run: $(READY)
	@$(ENVIRONMENT) .venvs/run-$(FRAMEWORK) toolhaft-policy toolhaft-testing --run $(FRAMEWORK)
	@.venvs/run-$(FRAMEWORK)/bin/toolhaft run examples/support_desk/tools.py "$$PROMPT" --framework $(FRAMEWORK) \
		--policy examples/support_desk/policy.yaml --user sam --role support \
		$(if $(MODEL),--model "$(MODEL)",--script examples/support_desk/script.json) \
		$(if $(MODEL_URL),--model-url "$(MODEL_URL)") $(if $(MODEL_KEY),--model-key MODEL_KEY)
run: export PROMPT ?= Order A1001 arrived broken. Please refund it.

guardian-demo: $(READY)
	@$(ENVIRONMENT) .venvs/guardian-demo 'toolhaft-guardian[langchain,proxy]' toolhaft-testing
	@.venvs/guardian-demo/bin/python examples/guardian/demo.py

injection-demo: $(READY)
	@$(ENVIRONMENT) .venvs/injection-demo toolhaft-policy 'toolhaft-langgraph[run]' 'toolhaft-strands[run]' toolhaft-testing
	@.venvs/injection-demo/bin/python examples/injection/demo.py

# One at a time, whatever -j says, so that they do not disturb each other.
bench:
	$(MAKE) -j1 --keep-going --no-print-directory $(BENCHMARKS)

bench-%: benchmarks/bench_%.py $(READY)
	@$(ENVIRONMENT) .venvs/bench-$* toolhaft $(addprefix -r ,$(wildcard benchmarks/requirements/$*.txt))
	@TOOLHAFT_BENCH_DATA="$(DATA)" .venvs/bench-$*/bin/python $< $(ARGS)

bench-guardian: litellm-environment
# If LiteLLM cannot be installed, the benchmark lists it as skipped.
litellm-environment: $(READY)
	-@$(ENVIRONMENT) .venvs/litellm -r benchmarks/requirements/litellm.txt

bench-mcp: mcp-proxy-environment
# It needs the SDK's 1.x, and FastMCP its 2.x.
mcp-proxy-environment: $(READY)
	-@$(ENVIRONMENT) .venvs/mcp-proxy -r benchmarks/requirements/mcp-proxy.txt

soak: $(READY)
	@$(ENVIRONMENT) .venvs/soak toolhaft -r benchmarks/requirements/soak.txt
	@.venvs/soak/bin/python benchmarks/soak $(if $(SECONDS),--seconds $(SECONDS)) $(ARGS)

release: $(READY)
	"$(TOOLS)/python" scripts/release.py $(ARGS) $(or $(PACKAGE),$(error name one, as in: make release PACKAGE=core))

clean:
	rm -rf .tox .venvs dist

$(READY): scripts/tools.txt
	@echo "Installing the build tools into .venvs/tools" >&2
	@"$(PYTHON)" -m venv .venvs/tools
	@"$(TOOLS)/python" -m pip install --quiet --constraint $< uv >&2
	@"$(TOOLS)/uv" pip install --quiet --python .venvs/tools --requirements $<
	@touch $@
