// Graphs that no fixture has, as the nodes of graph JSON.

export const input = (name) => ({ name, op: "placeholder" });
export const output = (...names) => ({ name: "output", op: "output", args: [names.map((node) => ({ node }))] });

/** `modules` are pairs of a path and a class, outermost first. */
export function call(name, operator, inputs, modules = [], meta = {}) {
  const stack = modules.map(([path, className]) => [path, path, className]);
  return {
    name,
    op: "call_function",
    target: `aten.${operator}`,
    args: inputs.map((node) => ({ node })),
    meta: { nn_module_stack: stack, ...meta },
  };
}

/** Layers that all read one mask. */
export function stackOfLayers(count) {
  const nodes = [input("x"), input("mask")];
  let last = "x";
  for (let index = 0; index < count; index++) {
    const layer = [[`layers.${index}`, "model.Layer"]];
    nodes.push(call(`mul_${index}`, "mul.Tensor", [last, "mask"], layer));
    nodes.push(call(`gelu_${index}`, "gelu.default", [`mul_${index}`], layer));
    nodes.push(call(`add_${index}`, "add.Tensor", [`gelu_${index}`, last], layer));
    last = `add_${index}`;
  }
  return [...nodes, output(last)];
}

export function chain(length) {
  const nodes = [input("x")];
  while (nodes.length <= length) nodes.push(call(`n${nodes.length}`, "relu.default", [nodes.at(-1).name]));
  return [...nodes, output(nodes.at(-1).name)];
}

/** A seeded source of whole numbers below a limit. */
export function randomNumbers(seed) {
  return (limit) => (seed = (seed * 48271) % 2147483647) % limit;
}

/** Calls that read any two earlier ones, in modules picked at random, so that modules feed each other. */
export function tangle(seed, length) {
  const below = randomNumbers(seed);
  const nodes = [input("x"), input("y")];
  while (nodes.length < length) {
    const outer = `m${below(3)}`;
    const modules = [
      [outer, "model.Outer"],
      [`${outer}.k${below(2)}`, "model.Inner"],
    ].slice(0, below(3));
    const inputs = [nodes[below(nodes.length)].name, nodes[below(nodes.length)].name];
    nodes.push(call(`n${nodes.length}`, "add.Tensor", inputs, modules));
  }
  return [...nodes, output(nodes.at(-1).name)];
}

const tensor = (...shape) => ({ value: { dtype: "float32", shape } });

/** Modules within modules, of any depth and width, with skips, constants and results that nothing reads. */
export function nestedModules(seed, length) {
  const below = randomNumbers(seed);
  const nodes = [input("x"), input("a_second_input")];
  const modules = [];
  while (nodes.length < length) {
    if (below(4) === 0) modules.length = below(modules.length + 1);
    while (modules.length < 3 && below(4) === 0) {
      const path = [modules.at(-1)?.[0], `m${"x".repeat(below(12))}${nodes.length}`].filter(Boolean).join(".");
      modules.push([path, `model.Kind${below(9)}`]);
    }
    const pick = () => nodes[below(3) ? nodes.length - 1 - below(Math.min(nodes.length, 3)) : below(nodes.length)].name;
    const inputs = Array.from({ length: [0, 1, 1, 1, 1, 2, 2, 2, 4][below(9)] }, pick);
    const shape = Array.from({ length: 1 + below(5) }, () => 1 + below(999));
    nodes.push({
      ...call(`n${nodes.length}`, ["relu.default", "mul.Tensor", "gelu.default"][below(3)], inputs, modules),
      ...tensor(...shape),
    });
  }
  return [...nodes, output(nodes.at(-1).name, nodes[below(length)].name)];
}

/** As in T5, every layer of the decoder reads the encoder's result, and a mask passes the encoder by. */
export function encoderAndDecoder(layers) {
  const nodes = [input("source"), input("target"), input("mask")];
  const stack = (name, first, others) => {
    let last = first;
    for (let index = 0; index < layers; index++) {
      const modules = [
        [name, `model.Stack`],
        [`${name}.block.${index}`, "model.Block"],
      ];
      nodes.push(call(`${name}_mul_${index}`, "mul.Tensor", [last, ...others], modules));
      nodes.push(call((last = `${name}_dropout_${index}`), "dropout.default", [nodes.at(-1).name], modules));
    }
    return last;
  };
  const encoded = stack("encoder", "source", ["mask"]);
  const decoded = stack("decoder", "target", [encoded, "mask"]);
  return [...nodes, output(decoded, encoded)];
}

/** As in DenseNet, each layer joins the results of all before it. */
export function denseBlock(layers) {
  const nodes = [input("x")];
  const results = ["x"];
  for (let index = 1; index <= layers; index++) {
    const modules = [[`dense${index}`, "model.Dense"]];
    nodes.push({ ...call(`cat_${index}`, "cat.default", [], modules), args: [results.map((node) => ({ node }))] });
    nodes.push(call(`relu_${index}`, "relu.default", [`cat_${index}`], modules));
    results.push(`relu_${index}`);
  }
  return [...nodes, output(results.at(-1))];
}
