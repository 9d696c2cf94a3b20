// simple-peer draws only a tag for its debug log, and a channel name if it is given none.
module.exports = () => '';
