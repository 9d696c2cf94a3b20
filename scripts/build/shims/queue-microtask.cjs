// The package needs `window` or `global` as it loads, and Workers and edge runtimes have neither.
module.exports = (task) => queueMicrotask(task);
