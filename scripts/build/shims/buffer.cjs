// simple-peer only wraps each ArrayBuffer that arrives.
exports.Buffer = { from: (arrayBuffer) => new Uint8Array(arrayBuffer) };
