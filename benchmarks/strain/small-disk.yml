volumes:
  store: {external: true, name: redline-disk-store}
