// As much of a stream as simple-peer needs when nobody pipes, pauses or writes to it.
exports.Duplex = class {
  _readableState = { ended: true };
  _writableState = { finished: true };
  #listeners = [];

  on(type, listener) {
    this.#listeners.push({ type, listener });
    return this;
  }

  once(type, listener) {
    this.#listeners.push({ type, listener, once: true });
    return this;
  }

  removeListener(type, listener) {
    this.#listeners = this.#listeners.filter((entry) => entry.type !== type || entry.listener !== listener);
    return this;
  }

  emit(type, ...args) {
    for (const { listener, once } of this.#listeners.filter((entry) => entry.type === type)) {
      if (once) this.removeListener(type, listener);
      listener(...args);
    }
  }

  push(data) {
    this.emit('data', data);
  }
};
