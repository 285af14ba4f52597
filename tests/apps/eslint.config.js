import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(globalIgnores(["**/.next", "**/.venv", "**/dist", "**/target", "**/next-env.d.ts"]), js.configs.recommended, ts.configs.strict, {
  // tsc knows the browser's globals.
  rules: { "no-undef": "off", eqeqeq: ["error", "smart"], "prefer-const": "error" },
});
