// For all JavaScript and TypeScript in the repository. Patterns are relative to its root.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const PAGES = ["src/server/*/*.js"];
const PARSE_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["build*/", "**/.*/", "**/dist/"] },
  js.configs.recommended,
  ...typescript.configs.strict,
  { rules: { eqeqeq: "error", "no-eval": "error", "prefer-const": "error" } },
  { ignores: PAGES, languageOptions: { globals: globals.node } },
  {
    files: PAGES,
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...PARSE_MARKUP.map((property) => ({ property, message: "Users' text must stay text." })),
      ],
    },
  },
];
