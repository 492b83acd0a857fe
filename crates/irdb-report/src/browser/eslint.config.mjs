import js from "@eslint/js";

export default [
  js.configs.recommended,
  { files: ["*.js"], languageOptions: { sourceType: "script" } },
  {
    rules: {
      // tsc knows the browser's and Node's names, and checks this.
      "no-undef": "off",
      // Names and source must stay text.
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
];
