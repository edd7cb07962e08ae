;;; case-in-words.el --- where a word starts and ends for a change of case  -*- lexical-binding: t -*-

(dolist (text '("'hello it's ''x" "'élan l'été 'ΣΑΣ"))
  (dolist (change (list #'capitalize-region #'upcase-initials-region #'downcase-region))
    (with-temp-buffer
      (text-mode)
      (insert text)
      (funcall change 1 (point-max))
      (print (list (buffer-string) (capitalize text))))))

(with-case-table ascii-case-table (print (downcase "ABC ΔΩΣ")))
