// `make lint` installs these under build/lint.
const tool = require("node:module").createRequire(`${__dirname}/build/lint/`);
const typescript = tool("typescript-eslint");

module.exports = [
  tool("@eslint/js").configs.recommended,
  { languageOptions: { globals: tool("globals").node } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.{ts,mts}"] })),
];
