// `npm run lint` checks the types.
export default { typescript: { ignoreBuildErrors: true }, experimental: { cpus: 1 } };
