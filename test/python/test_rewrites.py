"""Rewrites and recipes on loaded graphs."""

import unittest

import fxpart
from command import EXAMPLE, fixture

TO_CLAMP = ("relu(x)", "aten.clamp_min.default(x, 0)")


class Rewrites(unittest.TestCase):
    def test_a_pattern_with_guards_and_a_filter(self):
        graph = fxpart.load(EXAMPLE)
        result = fxpart.rewrite(graph, *TO_CLAMP, guards=["rank(x) == 4"], filter_fn=lambda node: node.name != "relu")
        (step,) = result.steps
        self.assertEqual(step.replaced, [fxpart.ReplacedMatch("", "block.act", ["relu_1"], ["clamp_min"])])
        self.assertEqual([match.nodes for match in step.skipped], [["relu_2"]])
        self.assertEqual(result.graph["clamp_min"].value, graph["relu_1"].value)
        self.assertEqual(result.graph["clamp_min"].meta, graph["relu_1"].meta)
        self.assertIn("1 replaced, 1 left alone", str(result))

    def test_recipes_by_name_and_as_dictionaries(self):
        graph = fxpart.load(fixture("decoder.core"))
        mine = {"steps": [{"name": "gelu", "replace": "silu(x)", "with": "aten.gelu.default(x)"}]}
        asked = set()
        result = fxpart.rewrite(graph, recipes=["fuse", mine], filter_fn=lambda node: asked.add(node) or True)
        self.assertEqual(result.steps[-1].replaced[0].nodes, ["silu"])
        self.assertLessEqual(asked, set(graph))
        self.assertEqual(fxpart.builtin_recipe_names(), ["cleanup", "fuse"])

    def test_mistakes(self):
        graph = fxpart.load(EXAMPLE)
        with self.assertRaisesRegex(fxpart.PatternError, "^expression, column 18") as caught:
            fxpart.rewrite(graph, "relu(x)", "aten.abs.default(y)")
        self.assertEqual(caught.exception.column, 18)
        for message, arguments, options in (
            ("or else recipes", ["relu(x)"], {}),
            ("or else recipes", TO_CLAMP, {"recipes": ["fuse"]}),
            ("must be a list", [], {"recipes": "fuse"}),
            ("allow_escapes is no option", TO_CLAMP, {"allow_escapes": True}),
        ):
            with self.assertRaisesRegex(TypeError, message):
                fxpart.rewrite(graph, *arguments, **options)
        with self.assertRaisesRegex(TypeError, "fxpart.load"):
            fxpart.rewrite(EXAMPLE, *TO_CLAMP)
