val: images/val
names: [person, car, dog, bicycle]
