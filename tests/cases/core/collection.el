(print (list (natnump (default-value 'floats-consed)) (natnump (buffer-local-value 'strings-consed (current-buffer)))))
