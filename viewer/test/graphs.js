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

/** Calls that read any two earlier ones, in modules picked at random, so that modules feed each other. */
export function tangle(seed, length) {
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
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
